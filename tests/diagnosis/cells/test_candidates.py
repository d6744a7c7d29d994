import numpy as np
import pytest

from diagnosis.cells.candidates import STRIDE, TILE, find_candidates
from diagnosis.cells.matching import match
from diagnosis.cells.outlines import outline


def darkness_as_heat(images):
    count, height, width, _ = images.shape
    blocks = images[..., 0].reshape(count, height // STRIDE, STRIDE, width // STRIDE, STRIDE)
    return 4 - blocks.mean(axis=(2, 4)) / 20


def test_no_nucleus_is_lost_doubled_or_moved_at_a_seam_between_tiles():
    spots = np.array([(20, 30), (TILE - 3, 70), (TILE + 40, 100), (TILE + 190, 41)])
    rows, columns = np.ogrid[:141, : TILE + 203]
    distance = np.min([np.hypot(columns - x, rows - y) for x, y in spots], axis=0)
    image = np.repeat(np.clip(distance * 20, 0, 255).astype(np.uint8)[..., None], 3, axis=2)
    points, _ = find_candidates(darkness_as_heat, image)
    assert sorted(match(points, spots, 1.5)) == [0, 1, 2, 3]


def test_on_a_slide_bare_glass_and_the_neighbours_margin_are_left_out_and_no_nucleus_is():
    within, chance, seen = np.array([(80, 80), (TILE + 300, 500)]), np.random.default_rng(0), []

    def detect(images):
        seen.append(images[0, ..., 0].size)
        return darkness_as_heat(images)

    for x, y in chance.integers((82, 82), (TILE + 298, 498), (12, 2)):
        spots = np.array([(30, 30), (81, 499), (x, y), (TILE + 64 + x % 5 - 2, 250)])
        rows, columns = np.ogrid[:600, : TILE + 400]
        distance = np.min([np.hypot(columns - x, rows - y) for x, y in spots], axis=0)
        image = np.repeat(np.clip(distance * 20, 0, 250).astype(np.uint8)[..., None], 3, axis=2)
        points, _ = find_candidates(detect, image, within=within)
        assert sorted(match(points, spots, 1.5)) == [1, 2, 3]
    assert sum(seen) < 0.7 * 12 * image[..., 0].size


def test_a_mark_is_matched_once_and_only_within_reach():
    found = np.array([(0, 0), (3, 0), (100, 0)])
    assert match(found, np.array([(2, 0), (121, 0)]), 20).tolist() == [-1, 0, -1]


def test_a_disc_measures_as_a_disc():
    rows, columns = np.ogrid[:128, :128]
    distance = np.hypot(rows - 63.5, columns - 63.5).astype(np.float32)
    window = np.repeat(np.where(distance < 8, 51, 200).astype(np.uint8)[..., None], 3, axis=2)
    measured = outline(window, np.stack([8 - distance, 40 - distance])).measurements
    assert measured.nuclear_area_um2 == pytest.approx(np.pi * 4**2, rel=0.05)
    assert measured.nc_ratio == pytest.approx(0.04, rel=0.05)
    assert measured.darkness == pytest.approx(0.8)
    assert measured.roundness > 0.95
