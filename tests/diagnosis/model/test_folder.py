import json
import shutil

import numpy as np
import pytest
import torch
from sklearn.svm import SVC

from diagnosis.model.classifier import margins
from diagnosis.model.fitting import Settings, fit_form
from diagnosis.model.folder import STARTER, Model, UnreadableModel
from diagnosis.training.export import load_networks
from tests.released import released_starter


def test_a_saved_model_is_the_same_model(starter, tmp_path):
    copy = starter.save(tmp_path)
    features = starter.memory.features[:50]
    assert (copy.name, copy.feature_space) == (starter.name, starter.feature_space)
    np.testing.assert_array_equal(copy.predict(features).scores, starter.predict(features).scores)


def test_the_starter_is_under_50_megabytes_and_holds_nothing_of_mendeley(starter):
    assert sum(file.stat().st_size for file in STARTER.iterdir()) < 50e6
    assert {group.split("-")[0] for group in starter.memory.groups} == {"cric", "herlev", "sipakmed"}


def test_the_released_networks_can_still_be_trained_on(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    served = Model.load(released_starter(tmp_path)).networks.in_floats.classify(images)
    with torch.no_grad():
        answers = load_networks(tmp_path)["backbones"](torch.from_numpy(images).permute(0, 3, 1, 2) / 255)
    for answer, expected in zip(answers, served, strict=True):
        np.testing.assert_allclose(answer, expected, atol=2e-3)


def test_no_group_is_both_fitted_on_and_calibrated_on(starter):
    memory = starter.memory
    assert set(memory.groups[memory.held_out]) == set(starter.card["calibration_groups"])
    assert set(memory.groups[~memory.held_out]).isdisjoint(starter.card["calibration_groups"])


def test_a_folder_that_is_no_model_or_a_newer_one_is_refused(tmp_path):
    with pytest.raises(UnreadableModel, match="model.json"):
        Model.load(tmp_path)
    newer = shutil.copytree(STARTER, tmp_path / "newer")
    (newer / "model.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(UnreadableModel, match="format 3"):
        Model.load(newer)


def test_the_runtime_and_torch_give_the_same_answers_from_the_one_weight_file(starter):
    networks = load_networks(STARTER)
    images = np.random.default_rng(0).integers(90, 256, (2, 128, 128, 3), np.uint8)
    exact = starter.networks.in_floats
    served = {
        "surveyor": exact.estimate_scale(images),
        "detector": exact.detect(images),
        "segmenter": exact.segment(images),
        "backbones": exact.classify(images)[0],
        "screener": exact.screen(images),
    }
    for name, answer in served.items():
        with torch.no_grad():
            expected = networks[name](torch.from_numpy(images).permute(0, 3, 1, 2) / 255)
        np.testing.assert_allclose(answer, expected[0] if name == "backbones" else expected, atol=2e-3)


def test_the_stored_matrix_is_the_quadratic_svm():
    points = np.random.default_rng(0).normal(size=(200, 5))
    radii = np.linalg.norm(points, axis=1)
    outer, settings = radii > np.median(radii), Settings(2, 0.1, 0.15, {})
    form = fit_form(points, outer, np.ones(200), settings)
    svm = SVC(kernel="poly", degree=2, gamma=settings.curvature, coef0=1, C=settings.cost).fit(points, outer)
    np.testing.assert_allclose(margins(form[None], points)[:, 0], svm.decision_function(points), atol=1e-8)
