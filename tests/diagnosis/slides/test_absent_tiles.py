"""A slide's file may lack tiles. They are neither glass nor smear."""

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile

from diagnosis.cells.matching import match
from diagnosis.labels import NORMAL
from diagnosis.results import Scale
from diagnosis.slides.concluding import could_hide_a_lesion
from diagnosis.slides.scan import Scan
from diagnosis.slides.tally import unreadable_shares
from diagnosis.slides.whole import assess_slide
from portal.benchmarks.slides.tiling import GLASS, as_scanned

TILE, LEVELS = 128, (1, 2, 16)
SCALE = Scale(0.25, "file")


def write(path, pixels, absent=lambda x, y: False, levels=LEVELS):
    """`absent` is asked about each tile's corner, in full-size pixels, on these levels."""

    def tiles(level, step):
        padded = np.pad(level, ((0, TILE), (0, TILE), (0, 0)), mode="edge")
        for y in range(0, level.shape[0], TILE):
            for x in range(0, level.shape[1], TILE):
                tile = np.ascontiguousarray(padded[y : y + TILE, x : x + TILE])
                gone = step in levels and absent(x * step, y * step)
                yield b"" if gone else imagecodecs.zlib_encode(tile, level=1)

    with tifffile.TiffWriter(path) as file:
        for step in LEVELS:
            level = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
            options = {"tile": (TILE, TILE), "compression": "zlib", "subfiletype": int(step > 1)}
            file.write(tiles(level, step), shape=level.shape, dtype="u1", metadata=None, **options)
    return Scan(path)


@pytest.fixture(scope="module")
def field(unseen_fields):
    normal = [one for one in unseen_fields if {mark.label for mark in one.marks} == {NORMAL}]
    return as_scanned(max(normal, key=lambda one: len(one.marks)).load())


def on_glass(field, glass, width):
    slide = np.full((1024, width, 3), GLASS, np.uint8)
    slide[: field.shape[0], : field.shape[1]] = field
    return (slide * (np.array(glass) / GLASS)).round().astype(np.uint8)


def places(found):
    return np.array([(cell.x, cell.y) for cell in found.cells])


def shares(found):
    return unreadable_shares([area for tally in found.tallies for area in tally.areas])


@pytest.mark.parametrize(
    ("glass", "width"), [(225, 1792), (165, 1792), (245, 1792), ((225, 205, 180), 1792), (200, 12_800)]
)
def test_glass_that_the_scanner_left_out_changes_nothing(starter, field, tmp_path, glass, width):
    pixels = on_glass(field, glass, width)
    whole = assess_slide(starter, write(tmp_path / "whole.tif", pixels[:, :1792]), SCALE)
    sparse = assess_slide(starter, write(tmp_path / "sparse.tif", pixels, lambda x, y: x >= 1536), SCALE)

    assert len(whole.cells) > 10
    assert len(sparse.cells) == pytest.approx(len(whole.cells), abs=1)
    assert (match(places(whole), places(sparse), 16) < 0).sum() <= 1
    assert shares(sparse) == {}


@pytest.mark.parametrize("levels", [(1, 2), LEVELS], ids=["fine levels", "all levels"])
def test_a_gap_in_the_smear_is_unread_and_the_cells_around_it_are_found(starter, field, tmp_path, levels):
    def absent(x, y):
        return (512 <= x < 1024) & (256 <= y < 768)

    pixels = on_glass(field, 225, 1280)
    whole = assess_slide(starter, write(tmp_path / "whole.tif", pixels), SCALE)
    holed = assess_slide(starter, write(tmp_path / "holed.tif", pixels, absent, levels), SCALE)

    outside = np.array([(x, y) for x, y in places(whole) if not (448 <= x < 1088 and 192 <= y < 832)])
    assert (match(outside, places(holed), 16) >= 0).mean() > 0.85
    assert shares(holed)["absent"] == pytest.approx(0.22, abs=0.11)
    assert could_hide_a_lesion(holed.tallies) and not could_hide_a_lesion(whole.tallies)
    assert holed.outcome.suggestion is None and "missing from the scan" in holed.outcome.reason


def test_cells_under_an_absent_coarse_tile_are_found(starter, field, tmp_path):
    scan = write(tmp_path / "slide.tif", on_glass(field, 225, 1280), lambda x, y: True, levels=(16,))
    assert len(assess_slide(starter, scan, SCALE).cells) > 10


def test_the_borders_of_absent_tiles_do_not_pass_for_sharp_focus(starter, field, tmp_path):
    pixels = on_glass(cv2.GaussianBlur(field, (0, 0), 8), 250, 1280)[:896]
    scan = write(tmp_path / "slide.tif", pixels, lambda x, y: (x // 256 + y // 256) % 2, levels=(1, 2))
    faults = {area.fault for tally in assess_slide(starter, scan, SCALE).tallies for area in tally.areas}
    assert faults == {"blurred", "absent"}
