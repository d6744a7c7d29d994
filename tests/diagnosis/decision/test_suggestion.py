from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.decision.bags import bag_of, merged
from diagnosis.decision.pooling import FirstLook, pool
from diagnosis.decision.suggestion import Conclusion, conclude, conclude_case
from diagnosis.labels import BETHESDA
from diagnosis.model.folder import Predictions
from diagnosis.results import Bag


def bag(rule, *runs, novelty=0.5, cell_probability=0.999, withheld=""):
    cells = [(label, abnormal) for label, abnormal, count in runs for _ in range(count)]
    labels, abnormal = map(np.array, zip(*cells, strict=True))
    scores = np.zeros((len(cells), len(BETHESDA)))
    scores[:, 0] = 1 - abnormal
    scores[np.arange(len(cells)), [max(1, (*BETHESDA, label).index(label) % 6) for label in labels]] = (
        abnormal
    )
    novelties = np.full(len(cells), novelty)
    predictions = Predictions(scores, abnormal, labels, novelties > 1, novelties)
    return bag_of(predictions, np.full(len(cells), cell_probability), rule, withheld)


@pytest.fixture
def image_of(starter):
    return lambda *runs, **options: conclude(bag(starter.rule, *runs, **options), starter.rule)


flagged = st.tuples(st.sampled_from(BETHESDA[1:]), st.floats(0.17, 0.999), st.integers(1, 30))
runs = st.lists(
    flagged | st.tuples(st.just("NILM"), st.floats(0.001, 0.08), st.integers(1, 3000)), min_size=1, max_size=4
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(runs, runs, flagged, st.lists(st.floats(0.05, 1), min_size=5, max_size=5))
def test_a_further_abnormal_cell_raises_the_score_of_its_image_and_its_case(
    starter, image, other, lesion, weights
):
    rule = replace(starter.rule, weights=tuple(weights))
    before, after, rest = bag(rule, *image), bag(rule, *image, (*lesion[:2], 1)), bag(rule, *other)
    for old, new in ((before, after), (merged([before, rest], rule), merged([after, rest], rule))):
        assert conclude(new, rule).abnormal > conclude(old, rule).abnormal
        assert conclude(new, rule).suggestion != "NILM" or conclude(old, rule).suggestion == "NILM"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(runs, runs)
def test_a_case_scores_as_its_cells_would_in_one_image(starter, one, other):
    rule = starter.rule
    stored = [Bag.from_json(asdict(bag(rule, *cells))) for cells in (one, other)]
    case, together = conclude(merged(stored, rule), rule), conclude(bag(rule, *one, *other), rule)
    assert (case.suggestion, case.abnormal) == (together.suggestion, pytest.approx(together.abnormal))


def test_a_doubtful_field_no_longer_speaks_for_a_large_normal_case(starter):
    rule = starter.rule
    field, rest = bag(rule, ("ASC-US", 0.4, 1)), bag(rule, ("NILM", 0.003, 600))
    assert [conclude(each, rule).suggestion for each in (field, merged([field, rest], rule))] == [
        "ASC-US",
        "NILM",
    ]


def test_a_physical_fault_in_one_image_withholds_nilm_from_the_case_but_hides_no_lesion(starter):
    rule = starter.rule
    soft = bag(rule, ("NILM", 0.005, 20), withheld="Too soft.")
    normal, lesion = (
        conclude(merged([soft, bag(rule, run)], rule), rule)
        for run in (("NILM", 0.005, 50), ("HSIL", 0.99, 5))
    )
    assert (normal.suggestion, normal.reason, lesion.suggestion) == (None, "Too soft.", "HSIL")


def test_a_file_that_was_not_judged_withholds_nilm_from_the_case():
    normal, lesion = Conclusion(0.1, "NILM"), Conclusion(0.9, "LSIL")
    said = [
        conclude_case(parts, unjudged).suggestion
        for parts, unjudged in (([normal], 0), ([normal], 1), ([], 0), ([normal, lesion], 1))
    ]
    assert said == ["NILM", None, None, "LSIL"]


def test_pictures_share_a_scale_only_with_those_at_the_same_objective():
    looks = [FirstLook(scale, 0.9) for scale in (0.24, 0.5, 0.3, 0.25, 0.54, 1.1)]
    assert [look and look.microns_per_pixel for look in pool(looks)] == [0.25, 0.52, 0.25, 0.25, 0.52, None]


def test_one_clear_hsil_cell_among_a_thousand_comes_first(image_of):
    needle = image_of(("HSIL", 0.99, 1), ("NILM", 0.01, 1000))
    assert needle.suggestion == "HSIL"
    assert needle.abnormal > image_of(("ASC-US", 0.6, 2), ("NILM", 0.01, 20)).abnormal


def test_one_borderline_cell_among_many_does_not_flag_the_image(image_of, starter):
    assert image_of(("ASC-US", starter.thresholds.flag, 1), ("NILM", 0.01, 60)).suggestion == "NILM"


@pytest.mark.parametrize(
    "cells", [[("HSIL", 0.52, 1), ("NILM", 0.01, 20)], [("ASC-US", 0.2, 2), ("NILM", 0.01, 1)]]
)
def test_flagged_cells_that_may_be_debris_still_rule_out_nilm(image_of, cells):
    assert image_of(*cells, cell_probability=0.6).suggestion is None


def test_the_worst_credible_grade_is_suggested_not_the_commonest(image_of):
    assert image_of(("LSIL", 0.98, 12), ("HSIL", 0.9, 1), ("SCC", 0.3, 1)).suggestion == "HSIL"


def test_a_cell_that_is_clearly_abnormal_is_never_outweighed(image_of):
    assert image_of(("ASC-US", 0.85, 1), ("NILM", 0.001, 500)).suggestion != "NILM"


def test_a_doubtful_high_grade_cell_is_called_atypical_not_carcinoma(image_of):
    assert image_of(("SCC", 0.55, 6), ("NILM", 0.01, 20)).suggestion == "ASC-H"


def test_unfamiliar_cells_get_no_nilm_but_can_still_be_flagged(image_of):
    strange = image_of(("NILM", 0.01, 20), novelty=2)
    assert strange.suggestion is None
    assert "unlike" in strange.reason
    assert image_of(("HSIL", 0.99, 20), novelty=2).suggestion == "ASC-US"


def test_a_labs_own_label_rules_out_nilm(image_of):
    assert image_of(("glandular", 0.01, 1), ("NILM", 0.01, 20)).suggestion is None


def test_a_flagged_crop_is_never_nilm(image_of, starter):
    assert image_of(("LSIL", starter.thresholds.flag + 0.001, 1), cell_probability=1).suggestion == "ASC-US"


def test_a_cell_unlike_any_in_training_is_uncertain(starter):
    unseen = starter.memory[starter.memory.held_out].features.astype(np.float32)
    assert (starter.predict(unseen).novelty > 1).mean() < 0.02
    basis = starter.classifier.basis
    alien = basis.mean + 4 * basis.deviation * np.sign(basis.axes[:, 4:9].T)
    assert starter.predict(alien).uncertain.all()


def test_an_unfamiliar_cell_stays_flagged_but_is_not_called_high_grade(starter):
    scores = np.tile([0.01, 0, 0, 0, 0.99, 0], (2, 1))
    said = starter.label(scores, 1 - scores[:, 0], np.array([0.5, 2]))
    assert list(zip(said.labels, said.uncertain, strict=True)) == [("HSIL", False), ("ASC-US", True)]


def test_a_flagged_cell_is_never_labelled_normal(starter):
    wary = replace(starter, thresholds=replace(starter.thresholds, flag=0.02))
    predictions = wary.predict(starter.memory.features[:500])
    assert (predictions.labels[predictions.abnormal >= 0.02] != "NILM").all()
    assert ((predictions.labels != "NILM") & (predictions.scores.argmax(axis=1) == 0)).any()


def test_a_likely_speck_of_debris_counts_for_less_than_a_cell(image_of):
    speck, cell = (
        image_of(("HSIL", 0.9, 1), ("NILM", 0.01, 20), cell_probability=cell_probability)
        for cell_probability in (0.5, 0.999)
    )
    assert (speck.suggestion, cell.suggestion) == (None, "HSIL")
