"""Work that is left out, or kept from before, must not change a result."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.spatial import KDTree

from diagnosis.imaging.preparation import balance
from diagnosis.model.novelty import NEIGHBOURS, distances
from diagnosis.networks import scale_estimator, sessions
from diagnosis.networks.runtime import RANGES, WEIGHTS, Networks
from diagnosis.networks.scale_estimator import NOTABLE_MISFIT, estimate_scale

WINDOW = np.random.default_rng(0).integers(256, size=(1, 128, 128, 3), dtype=np.uint8)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return sessions.cache_folder()


def test_a_built_network_is_kept_and_built_again_if_its_copy_is_damaged(starter, cache, monkeypatch):
    first = Networks(starter.folder).segment(WINDOW)
    [kept] = cache.iterdir()
    with monkeypatch.context() as patched:
        patched.delattr(Networks, "graph")
        assert (Networks(starter.folder).segment(WINDOW) == first).all()
    sound = kept.read_bytes()
    kept.write_bytes(sound[:50_000] + bytes(20_000) + sound[70_000:])
    assert (Networks(starter.folder).segment(WINDOW) == first).all() and kept.read_bytes() == sound


def test_other_weights_in_the_same_folder_get_a_network_of_their_own(starter, cache, tmp_path, monkeypatch):
    for name in (WEIGHTS, RANGES, "segmenter.onnx"):
        shutil.copyfile(starter.folder / name, tmp_path / name)
    first, weights = Networks(tmp_path).segment(WINDOW), load_file(tmp_path / WEIGHTS)
    weights["segmenter.masks.bias"] += 1
    save_file(weights, tmp_path / WEIGHTS)
    monkeypatch.setattr(sessions, "CACHE_BYTES", 1)
    assert Networks(tmp_path).segment(WINDOW) == pytest.approx(first + 1, abs=0.01)
    assert len(list(cache.iterdir())) == 1


def test_a_cache_that_cannot_be_written_is_done_without(starter, cache, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert Networks(starter.folder).segment(WINDOW).shape == (1, 2, 128, 128)


def test_a_sample_of_patches_never_hides_a_wrong_scale_or_a_part_that_is_no_smear(
    starter, unseen_fields, monkeypatch
):
    fields = [balance(field.load()) for field in unseen_fields[::14]]
    mixed = fields[0].copy()
    mixed[:, 640:] = np.kron(np.random.default_rng(0).integers(2, size=(120, 80, 1)), np.full((8, 8, 3), 250))
    asked = [*((field, scale) for field in fields for scale in (0.25, 0.33)), (mixed, 0.25)]

    def verdicts():
        estimates = [estimate_scale(starter.networks, *each) for each in asked]
        return [(each.misfit > NOTABLE_MISFIT, each.smear_chance > 0.7) for each in estimates]

    sampled = verdicts()
    monkeypatch.setattr(scale_estimator, "SAMPLED", 1000)
    assert sampled == verdicts() and {(False, True), (True, True)} <= set(sampled) and not sampled[-1][1]


def test_novelty_is_the_distance_to_the_nearest_training_cells(starter):
    points = starter.classifier.basis(starter.memory.features[starter.memory.held_out][:300])
    expected = KDTree(starter.training_points).query(points, NEIGHBOURS)[0].mean(axis=1)
    assert distances(points, starter.training_points) == pytest.approx(expected, abs=1e-4)
