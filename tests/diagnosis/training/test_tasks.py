"""What the networks are shown, and what they are told about it."""

from collections import Counter

import numpy as np
import pytest
import torch

from diagnosis.cells.masks import NUCLEUS
from diagnosis.labels import NORMAL
from diagnosis.training import augment, composing, loop
from diagnosis.training.architectures import without_stain
from diagnosis.training.cell_types import CELL_TYPES
from diagnosis.training.composing import compose_clumps
from diagnosis.training.detector import HEAT_GRID, DetectionTask
from diagnosis.training.painting import paint_cell
from diagnosis.training.scenes import SCENE_SCALE, MixedDraw, Scene


@pytest.fixture(scope="module")
def cut_outs(herlev):
    return [Scene.of(specimen) for specimen in herlev[::40]]


@pytest.fixture(scope="module")
def painted(cut_outs):
    return compose_clumps(cut_outs, range(12))


@pytest.fixture(scope="module")
def field(lesion_field):
    return Scene.of(lesion_field)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", CELL_TYPES, ids=lambda kind: f"{kind.label}-{kind.nuclear_area[1]}")
def test_a_painted_cell_has_its_types_measurements(kind, cut_outs, random):
    cells = [paint_cell(kind, cut_outs[0], np.float32(kind.stains[0]), random) for _ in range(7)]
    area = np.median([cell.nucleus.sum() * SCENE_SCALE**2 for cell in cells])
    ratio = np.median([cell.nucleus.sum() / cell.cell.sum() for cell in cells])
    assert kind.nuclear_area[0] < area < kind.nuclear_area[1]
    assert kind.nc_ratio[0] < ratio < kind.nc_ratio[1]


def test_every_painted_mark_is_on_a_nucleus_inside_its_box(painted):
    for scene in painted:
        columns, rows = scene.points.astype(int).T
        assert (scene.mask[rows, columns] == NUCLEUS).all()
        assert (scene.boxes[:, :2] <= scene.points).all()
        assert (scene.points < scene.boxes[:, 2:]).all()


def test_a_normal_cell_never_borrows_a_dysplastic_nucleus(cut_outs, monkeypatch):
    pairs = set()

    def recording(kind, donor, stain, random):
        pairs.add((kind.label == NORMAL, donor.labels == [NORMAL]))
        return paint_cell(kind, donor, stain, random)

    monkeypatch.setattr(composing, "paint_cell", recording)
    compose_clumps(cut_outs, range(8))
    assert pairs == {(True, True), (False, False)}


def test_painting_repeats_exactly_and_needs_masks(cut_outs, painted, field):
    np.testing.assert_array_equal(compose_clumps(cut_outs, range(3, 4))[0].pixels, painted[3].pixels)
    assert compose_clumps([field], range(3)) == []


def test_sources_are_drawn_in_their_shares_however_many_cells_they_have(field, cut_outs, painted, random):
    kinds = {NORMAL: 1, "other": 1, "high": 1}
    draw = MixedDraw([field, *cut_outs, *painted], marked=(0.2, kinds), painted=(0.6, kinds))
    sources = Counter(draw(random)[0].specimen.source for _ in range(2000))
    assert sources.keys() == {"cric", "composed"}
    assert sources["composed"] / 2000 == pytest.approx(0.75, abs=0.03)
    assert not MixedDraw([field], painted=(1, kinds))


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
    dirty = np.mean([augment.smudge(cytoplasm, np.array([96, 32]), random) for _ in range(10)], axis=0)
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
