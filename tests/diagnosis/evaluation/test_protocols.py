"""Nothing may learn from a test group, and a stopped run loses nothing."""

from dataclasses import replace

import numpy as np
import pytest

from diagnosis import methods
from diagnosis.datasets import Mark, Specimen
from diagnosis.evaluation.bench import Plan, evaluate
from diagnosis.evaluation.cache import Cache
from diagnosis.evaluation.samples import Samples, samples_of
from diagnosis.evaluation.splits import grouped_splits
from diagnosis.evaluation.trials import Trials
from diagnosis.methods.parts import Cell
from diagnosis.methods.q_fuzzy.measurements import Measurements
from diagnosis.pipeline import assess
from diagnosis.progress import quietly
from diagnosis.results import Scale


def noise(count=60, size=3):
    """Pictures of noise, alike within a group. Each group's label is drawn by lot."""
    random = np.random.default_rng(0)
    groups, mask = np.arange(count) // size, np.pad(np.full((6, 6), 2, np.uint8), 5, constant_values=1)
    tints = random.integers(200, size=(count, 16, 16, 3))[groups]
    cells = [Cell((tint + random.integers(3, size=(16, 16, 3))).astype(np.uint8), 0.5) for tint in tints]
    labels = random.permutation(np.resize(["a", "b"], groups.max() + 1))[groups]
    return Samples("lab", cells, labels, groups, None, [mask] * count)


def test_shuffled_labels_score_at_chance_under_grouped_folds_but_not_under_the_papers(herlev, tmp_path):
    """Selection is included: with few cells, the paper's way of choosing features finds a signal in noise."""
    real, scores = samples_of(herlev[::15]), {False: [], True: []}
    for seed in range(4):
        labels = np.random.default_rng(seed).permutation(np.resize(["a", "b"], len(real.labels)))
        for paper, found in scores.items():
            plan = Plan("q-fuzzy", paper=paper, outlines="supplied", effort=0.1)
            found.append(
                evaluate(plan, replace(real, labels=labels, abnormal=None), Cache(tmp_path))["accuracy"]
            )
    assert np.mean(scores[False]) == pytest.approx(0.5, abs=0.07)
    assert np.mean(scores[True]) > 0.62


def test_recognising_a_smear_pays_only_under_the_papers_protocol(tmp_path):
    plan = Plan("q-fuzzy", {"selector": "all"}, outlines="supplied")
    samples = noise(160, 4)
    grouped, paper = (
        evaluate(replace(plan, paper=paper), samples, Cache(tmp_path)) for paper in (False, True)
    )
    assert (grouped["protocol"], paper["protocol"]) == ("grouped", "paper")
    assert "leaks" in paper["procedure"]
    assert grouped["intervals"]["accuracy"][0] < 0.5 < grouped["intervals"]["accuracy"][1]
    assert paper["accuracy"] > 0.95


def test_a_folds_scores_do_not_depend_on_its_own_labels_or_masks(tmp_path, small_networks):
    samples = noise(24)
    split = grouped_splits(samples, 2, 0)[0]
    tested = np.isin(np.arange(24), split.test)
    falsified = replace(
        samples,
        labels=np.where(tested, samples.labels[::-1], samples.labels),
        masks=[3 - mask if hidden else mask for mask, hidden in zip(samples.masks, tested, strict=True)],
    )
    assert (falsified.labels != samples.labels).any()
    for name, outlines in (("fusion-svm-paper", "none"), ("q-fuzzy", "segmenter")):
        first, second = (
            Trials(each, each.labels, [split], True, 0.001, Cache(tmp_path), quietly)
            .run(methods.build(name, effort=0.01), outlines)
            .scores[split.test]
            for each in (samples, falsified)
        )
        assert np.ptp(first) > 0
        np.testing.assert_array_equal(first, second)


def test_a_stopped_run_resumes_and_a_changed_picture_does_not(tmp_path, monkeypatch):
    samples, plan, measured = noise(), Plan("q-fuzzy", outlines="supplied", effort=0.01), []
    transform = Measurements.transform
    monkeypatch.setattr(Measurements, "transform", lambda *given: measured.append(1) or transform(*given))
    stages = []

    def stop(stage, done):
        if stage.startswith("3/5"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(plan, samples, Cache(tmp_path / "stopped"), stop)
    resumed = evaluate(
        plan, samples, Cache(tmp_path / "stopped"), lambda stage, done: stages.append(stage[0])
    )
    assert (set(stages), len(measured)) == ({"3", "4", "5"}, 1)
    assert resumed["by_class"] == evaluate(plan, samples, Cache(tmp_path / "unbroken"))["by_class"]

    changed = replace(samples, cells=[Cell(255 - samples.cells[0].pixels, 0.5), *samples.cells[1:]])
    evaluate(plan, changed, Cache(tmp_path / "stopped"))
    assert len(measured) == 3


def test_patients_who_share_a_picture_are_one_group():
    def specimen(patient, shade, label):
        pixels = np.full((8, 8, 3), shade, np.uint8)
        return Specimen(
            "", patient, "lab", lambda: pixels, None, [Mark(0, 0, label)], "cell", False, published=label
        )

    samples = samples_of(
        [specimen(*each, "NILM") for each in ("a1", "b1", "b2", "c2")] + [specimen("d", 3, "HSIL")]
    )
    assert samples.groups.tolist() == [0, 0, 0, 0, 1]


def test_herlevs_masks_reach_no_cell_and_the_starter_never_outlines_herlev(herlev, tmp_path):
    samples = samples_of(herlev[::40])
    assert {(cell.mask, cell.centre) for cell in samples.cells} == {(None, None)}
    with pytest.raises(ValueError, match="has seen Herlev"):
        evaluate(Plan("q-fuzzy"), replace(samples, masks=None), Cache(tmp_path))


def test_fields_are_cut_into_cells_or_take_their_worst_label(lesion_field, cric):
    normal = next(field for field in cric if {mark.label for mark in field.marks} == {"NILM"})
    cells, fields = (samples_of([normal, lesion_field], fields=fields) for fields in (False, True))
    assert cells.labels.tolist() == [mark.label for mark in (*normal.marks, *lesion_field.marks)]
    assert fields.labels.tolist() == ["NILM", "LSIL"]


def test_the_served_method_is_the_starter_refitted_and_says_what_the_starter_has_seen(
    herlev, starter, tmp_path
):
    samples = samples_of(herlev[::14])
    [row] = methods.build("fusion-svm").extractor.transform(samples.cells[:1])
    [cell] = assess(starter, herlev[0].load(), Scale(herlev[0].microns_per_pixel, "request"), "cell").cells
    np.testing.assert_array_equal(row, cell.features)

    result = evaluate(Plan("fusion-svm", two_classes=True, folds=2), samples, Cache(tmp_path))
    assert (result["protocol"], result["accuracy"] > 0.85) == ("seen", True)
