from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch

from diagnosis.datasets import Mark
from diagnosis.evaluation.figures import Outcome, report
from diagnosis.evaluation.protocols import evaluate_model
from diagnosis.labels import NOT_A_CELL
from diagnosis.pipeline import assess, describe
from diagnosis.results import Scale
from diagnosis.training import distillation, loop, networks
from diagnosis.training.architectures import Segmenter
from diagnosis.training.export import load_networks
from diagnosis.training.recipe import train_model
from diagnosis.training.retrain import retrain
from diagnosis.training.scenes import Scene
from diagnosis.training.segmenter import SegmentationTask


def quiet(stage, done):
    assert 0 <= done <= 1


def small_and_untaught(name, pretrained, **options):
    return timm.create_model(name, depth=1, **options)


class Stopped(Exception):
    pass


def test_a_stopped_run_resumes_to_the_same_weights(cric, herlev, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "STEPS_BETWEEN_CHECKPOINTS", 2)
    task = SegmentationTask([Scene.of(specimen) for specimen in cric[:1] + herlev[::90]])
    task.steps, task.batch = 4, 2

    def train(progress, checkpoint):
        torch.manual_seed(0)
        network = Segmenter(pretrained=False)
        loop.train_network(network, task, effort=1, progress=progress, checkpoint=checkpoint)
        return network.masks.weight

    def stop_late(stage, done):
        if done > 0.6:
            raise Stopped

    with pytest.raises(Stopped):
        train(stop_late, tmp_path / "run.pt")
    reached = []
    resumed = train(lambda stage, done: reached.append(done), tmp_path / "run.pt")
    assert reached == [0.5, 0.75]
    torch.testing.assert_close(resumed, train(quiet, None))


def test_a_model_is_built_from_public_sets_and_calibrated_apart(
    starter, cric, herlev, lesion_field, tmp_path, monkeypatch
):
    # Two steps from ImageNet's weights would find no cells, so the starter's stand in for them.
    trained = load_networks(starter.folder)
    monkeypatch.setattr(
        networks, "ARCHITECTURES", {name: lambda pretrained, name=name: trained[name] for name in trained}
    )
    monkeypatch.setattr(distillation, "timm", SimpleNamespace(create_model=small_and_untaught))
    fields = [field for field in cric if field.fold == 2 and len(field.marks) < 20][:2]
    specimens = [*fields, lesion_field, *herlev[::30]]
    model = train_model(
        specimens, tmp_path / "model", checkpoints=tmp_path / "steps", effort=1e-4, progress=quiet
    )
    assert lesion_field.group in model.card["calibration_groups"]
    assert lesion_field.group not in model.memory.groups[~model.memory.held_out]
    assert model.feature_space != starter.feature_space
    assert len(assess(model, lesion_field.load(), Scale(0.25, "request")).cells) > 5


def test_a_full_run_changes_the_networks_and_forgets_nothing(starter, cric, lesion_field, tmp_path):
    own = [replace(field, complete=False, group="lab") for field in cric if len(field.marks) < 16][:3]
    own[0] = replace(own[0], marks=[*own[0].marks, Mark(30, 30, NOT_A_CELL), Mark(300, 300, "candida")])
    shown = []
    tuned = retrain(starter, own, tmp_path, effort=0.001, progress=lambda stage, done: shown.append(done))
    assert shown == sorted(shown)
    assert tuned.feature_space != starter.feature_space
    points = [(mark.x, mark.y) for mark in lesion_field.marks]
    before, after = (describe(model, lesion_field.load(), 0.25, points) for model in (starter, tuned))
    assert np.corrcoef([cell.abnormal for cell in before], [cell.abnormal for cell in after])[0, 1] > 0.9


def test_a_missed_cell_counts_against_sensitivity(starter, lesion_field):
    result = assess(starter, lesion_field.load(), Scale(0.25, "request"))
    worst, best = result.cells[0], result.cells[-1]
    marks = [Mark(worst.x + 15, worst.y, "HSIL"), Mark(-99, -99, "HSIL"), Mark(best.x, best.y, "NILM")]
    figures = report([Outcome(replace(lesion_field, marks=marks), replace(result, cells=[worst, best]))])
    assert figures["high_grade_found_and_flagged"] == 0.5
    assert (figures["nuclei_f1"], figures["specificity"], figures["samples"]) == (0.8, 1, 3)


def test_a_model_is_not_scored_on_what_it_was_fitted_on(starter, real_data):
    fitted_on_all = replace(starter, card=starter.card | {"calibration_groups": []})
    with pytest.raises(ValueError, match="no figure would be honest"):
        evaluate_model(fitted_on_all, real_data / "cric", quiet)
