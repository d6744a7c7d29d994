"""What the networks are shown, and what they are told about it."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from diagnosis.datasets import Mark
from diagnosis.datasets.sipakmed import read_boxed_cells, read_boxed_fields
from diagnosis.labels import NETWORK_CLASSES, NORMAL, NOT_A_CELL
from diagnosis.training import augment, dirt, loop, mining
from diagnosis.training.architectures import without_stain
from diagnosis.training.backbones import allowed_answers
from diagnosis.training.detector import HEAT_GRID, DetectionTask
from diagnosis.training.scenes import MINED, NOT_ABNORMAL, UNLABELLED, MixedDraw, Scene, View


@pytest.fixture(scope="module")
def cut_outs(herlev):
    return [Scene.of(specimen) for specimen in herlev[::40]]


@pytest.fixture(scope="module")
def boxed_cells(real_data):
    return read_boxed_cells(real_data / "sipakmed.zip")


@pytest.fixture(scope="module")
def boxed(boxed_cells):
    return [Scene.of(specimen) for specimen in boxed_cells[::200]]


@pytest.fixture(scope="module")
def boxed_fields(real_data):
    return read_boxed_fields(real_data / "sipakmed-marked-fields.zip")


@pytest.fixture(scope="module")
def field(lesion_field):
    return Scene.of(lesion_field)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_a_field_and_the_cells_cut_from_it_share_a_fold(boxed_cells, boxed_fields):
    folds = {cell.group: cell.fold for cell in boxed_cells}
    assert (len(boxed_fields), sum(len(field.marks) for field in boxed_fields)) == (146, 560)
    assert all(folds[field.group] == field.fold for field in boxed_fields)
    assert {field.microns_per_pixel for field in boxed_fields} == {0.34}


def test_a_boxed_cell_s_mark_moves_to_its_nucleus(starter, cut_outs):
    errors = []
    for scene in cut_outs:
        size = np.array(scene.pixels.shape[1::-1], float)
        unplaced = replace(scene, points=size[None] / 2, boxes=np.array([[0, 0, *size]]))
        placed = mining.with_nuclei(unplaced, starter.networks.detect)
        errors.append([np.linalg.norm(each.points - scene.points) for each in (unplaced, placed)])
    before, after = np.mean(errors, axis=0)
    assert after < before / 2


@pytest.mark.parametrize(
    ("published", "labels"),
    [("Parabasal", {NOT_A_CELL, NOT_ABNORMAL}), ("Dyskeratotic", {UNLABELLED})],
)
def test_mined_marks_say_no_more_than_their_field_does(starter, boxed_fields, published, labels):
    scene = Scene.of(next(field for field in boxed_fields if field.published == published))
    mined = mining.with_debris(scene, starter.networks.detect)
    assert mined.labels[: len(scene.labels)] == scene.labels
    assert set(mined.labels[len(scene.labels) :]) == labels


def test_a_lesion_is_never_mined_harder_as_debris(starter, field, boxed_fields):
    def all_high_grade(windows):
        return np.tile(np.array(NETWORK_CLASSES) == "HSIL", (len(windows), 1)).astype(float)

    normal = Scene.of(next(each for each in boxed_fields if each.published == "Parabasal"))
    mined = mining.with_emphasis(mining.with_debris(normal, starter.networks.detect), all_high_grade)
    assert (mined.emphasis > 1).tolist() == [label in MINED for label in mined.labels]
    lesion = replace(field, specimen=replace(field.specimen, marks=[Mark(9, 9, "HSIL")]))
    assert mining.with_emphasis(lesion, all_high_grade).emphasis is None
    assert allowed_answers(UNLABELLED).all()


def test_sources_are_drawn_in_their_shares_however_many_cells_they_have(field, cut_outs, boxed, random):
    kinds = {NORMAL: 1, "other": 1, "high": 1}
    draw = MixedDraw([field, *cut_outs, *boxed], marked=(0.2, kinds), boxed=(0.6, kinds))
    sources = Counter(draw(random)[0].specimen.source for _ in range(2000))
    assert sources.keys() == {"cric", "sipakmed"}
    assert sources["sipakmed"] / 2000 == pytest.approx(0.75, abs=0.03)
    assert not MixedDraw([field], boxed=(1, kinds))


def test_a_pasted_crop_brings_no_padding(boxed, random):
    for scene in boxed:
        view = View(scene.points[0], 128, 0.5, random)
        beyond = view.render_mask(np.ones(scene.pixels.shape[:2])) == 0
        cover = augment.silhouette(scene, 0, view, random)
        assert cover[64, 64] > 0.9 and not cover[beyond].any()


def test_dirt_spares_the_nucleus_that_it_surrounds(random):
    glass = np.full((64, 64, 3), 250, np.uint8)
    dirty = np.min([dirt.granules(glass, random, clear=14) for _ in range(10)], axis=0)
    assert (dirty[24:40, 24:40] == 250).all() and dirty.min() < 150


def test_no_nucleus_is_taught_beyond_a_crops_edge(field, cut_outs, random, monkeypatch):
    upper_half = np.repeat(np.float32([1, 0]), 64)[:, None] * np.ones(128, np.float32)
    monkeypatch.setattr("diagnosis.training.detector.ALONE_SHARE", 1)
    monkeypatch.setattr(augment, "tight_frame", lambda *_: upper_half)
    task = DetectionTask([field, *cut_outs])
    pixels, heat, *_ = map(np.array, zip(*(task.example(random) for _ in range(12)), strict=True))
    assert (pixels[:, 64:] == 255).all()
    assert heat[:, upper_half[HEAT_GRID] == 0].max() == 0
    assert heat.max() > 0.8


def test_a_smudge_darkens_only_its_own_place(random):
    cytoplasm = np.full((128, 128, 3), 180, np.uint8)
    dirty = np.mean([dirt.smudge(cytoplasm, np.array([96, 32]), random) for _ in range(10)], axis=0)
    assert dirty[32, 96].max() < 160
    assert (dirty[96:, :32] == 180).all()


def test_the_grey_view_hardly_changes_with_the_stain(field, random):
    window = augment.backdrop([field], 64, random)
    images = loop.as_input(np.stack([window, augment.restain(window, random, 1.5)])).cpu()
    plain, restained = without_stain(images)
    assert (plain - restained).std() / plain.std() < 0.5 * (images[0] - images[1]).std() / images[0].std()


@pytest.mark.parametrize(("effort", "batches"), [(0.5, [3] * 2), (1, [3] * 4), (4, [6] * 8)])
def test_effort_multiplies_the_examples(effort, batches):
    seen = []

    class Counting:
        name, steps, batch, learning_rate = "counter", 4, 3, 0.1

        def example(self, random):
            return (np.zeros((2, 2, 3), np.uint8),)

        def loss(self, network, images, targets):
            seen.append(len(images))
            return network(images).mean()

    loop.train_network(torch.nn.Conv2d(3, 1, 1), Counting(), effort=effort, progress=lambda *_: None)
    assert seen == batches
