"""The starter model on slides tiled from CRIC's fields, and on real scanners' files."""

import cv2
import numpy as np
import pytest
from openslide import OpenSlide

from diagnosis.cells.matching import match
from diagnosis.labels import BETHESDA, HIGH_GRADE, NORMAL
from diagnosis.pipeline import assess
from diagnosis.results import Scale
from diagnosis.slides import regions
from diagnosis.slides.concluding import conclude_slide
from diagnosis.slides.scan import Scan
from diagnosis.slides.tally import unreadable_shares
from diagnosis.slides.whole import assess_slide, estimate_slide_scale
from portal.benchmarks.slides.tiling import BARE, FIELD_HEIGHT, FIELD_WIDTH, as_scanned, write_slide

SCALE = Scale(0.25, "file")
EDGE = 128  # half of the window that a cell is outlined in
SAME = 16  # 4 µm


def places(cells, left=0, top=0):
    return np.array([(cell.x + left, cell.y + top) for cell in cells]).reshape(-1, 2)


def away_from_edges(points):
    within = points % (FIELD_WIDTH, FIELD_HEIGHT)
    return ((within >= EDGE) & (within < (FIELD_WIDTH - EDGE, FIELD_HEIGHT - EDGE))).all(axis=1)


def f1(found, expected, counted):
    pairs = match(found, expected, SAME)
    found_right = (pairs >= 0)[counted(found)]
    expected_right = np.isin(np.arange(len(expected)), pairs)[counted(expected)]
    return (found_right.sum() + expected_right.sum()) / (len(found_right) + len(expected_right))


def test_a_tiled_slide_gives_the_cells_of_its_fields(starter, cric, tmp_path):
    fields = [one.load() for one in cric[::24]]
    layout = np.arange(8).reshape(2, 4)  # the last column is in a second region
    scan = Scan(write_slide(tmp_path / "slide.tif", [as_scanned(field) for field in fields], layout))
    alone = [
        places([cell for cell in cells if cell.y < FIELD_HEIGHT], column * FIELD_WIDTH, row * FIELD_HEIGHT)
        for (row, column), index in np.ndenumerate(layout)
        for cells in [assess(starter, fields[index], SCALE, "field").cells]
    ]
    found = assess_slide(starter, scan, SCALE)

    assert away_from_edges(np.concatenate(alone)).sum() > 100
    assert f1(places(found.cells), np.concatenate(alone), away_from_edges) >= 0.95
    assert unreadable_shares([area for tally in found.tallies for area in tally.areas]) == {}
    assert found.outcome.suggestion in BETHESDA[1:]  # Most of these fields have a lesion.
    assert estimate_slide_scale(starter, scan).microns_per_pixel == pytest.approx(0.25, rel=0.25)


def test_seams_through_a_crowded_field_lose_and_double_no_cell(starter, cric, tmp_path, monkeypatch):
    crowded = max(cric[:40], key=lambda one: len(one.marks))
    scan = Scan(write_slide(tmp_path / "slide.tif", [as_scanned(crowded.load())], [[0]]))
    whole = assess_slide(starter, scan, SCALE)
    # A seam exactly through a nucleus.
    middle = min(whole.cells, key=lambda cell: abs(cell.x - 600))
    monkeypatch.setattr("diagnosis.slides.whole.regions_of", lambda box, scale: box.split(middle.x))
    cut = assess_slide(starter, scan, SCALE)

    def sure(cells):  # The others are so near the threshold that a shift of one pixel decides.
        return places([cell for cell in cells if cell.cell_probability > 0.98])

    assert len(cut.tallies) >= 4 and len(sure(whole.cells)) > 30
    assert (match(sure(whole.cells), places(cut.cells), SAME) >= 0).all()
    assert (match(sure(cut.cells), places(whole.cells), SAME) >= 0).all()


def test_a_lone_cell_on_glass_is_found_and_the_glass_is_skipped(starter, cric, tmp_path, monkeypatch):
    field, mark = next(
        (one, m) for one in cric for m in one.marks if m.label == "HSIL" and 200 < m.x < m.y < 700
    )
    lone = np.full((FIELD_HEIGHT, FIELD_WIDTH, 3), 250, np.uint8)
    inside = cv2.circle(np.zeros(lone.shape[:2], np.uint8), (int(mark.x), int(mark.y)), 45, 1, -1) > 0
    lone[inside] = as_scanned(field.load())[inside]
    scan = Scan(write_slide(tmp_path / "slide.tif", [lone], [[BARE] * 7, [0] + [BARE] * 6]))
    read, real = [], scan.read_scanned
    monkeypatch.setattr(scan, "read_scanned", lambda box, step: read.append((box, step)) or real(box, step))
    found = assess_slide(starter, scan, SCALE)

    closely = sum(box.width * box.height for box, step in read if step < 16)
    assert closely < 0.2 * scan.whole.width * scan.whole.height
    assert match(np.array([[mark.x, mark.y + FIELD_HEIGHT]]), places(found.cells), 20)[0] >= 0
    assert found.outcome.suggestion != NORMAL


def test_blurred_and_black_areas_are_mapped_and_rule_out_nilm(starter, cric, tmp_path):
    sharp = as_scanned(next(one for one in cric if {m.label for m in one.marks} == {NORMAL}).load())
    fields = [sharp, cv2.GaussianBlur(sharp, (0, 0), 8), np.full_like(sharp, 10)]
    found = assess_slide(starter, Scan(write_slide(tmp_path / "slide.tif", fields, [[0, 1, 1, 2, 2]])), SCALE)
    faults = [area.fault for tally in found.tallies for area in tally.areas]

    assert (faults[0], faults[2], faults[-1]) == ("", regions.BLURRED, regions.OBSCURED)
    assert found.outcome.suggestion != NORMAL
    assert not any(cell.label == NORMAL and 1888 < cell.x < 2832 for cell in found.cells)


def test_one_and_three_high_grade_fields_among_256_raise_a_slide_s_score(starter, cric, tmp_path):
    """Each field is read once as a slide of its own, and the slides of 256 are made of those regions."""
    normal = [one for one in cric if {mark.label for mark in one.marks} == {NORMAL}]
    high = [one for one in cric if any(mark.label == "HSIL" for mark in one.marks)][::4][:3]

    def regions_of(field):
        scan = Scan(write_slide(tmp_path / f"{field.name}.tif", [as_scanned(field.load())], [[0]]))
        return assess_slide(starter, scan, SCALE).tallies

    normal, high = ([regions_of(field) for field in fields] for fields in (normal, high))
    layouts = [high[:count] + (normal * 9)[: 256 - count] for count in (0, 1, 3)]
    none, one, three = (conclude_slide(sum(layout, []), starter.rule) for layout in layouts)
    assert none.abnormal < one.abnormal < three.abnormal
    assert none.suggestion in (NORMAL, None) and one.suggestion != NORMAL and three.suggestion in HIGH_GRADE


def test_histology_is_not_assessable(starter, real_data):
    scan = Scan(real_data / "slides" / "cmu-1-small-region.svs")
    found = assess_slide(starter, scan, Scale(scan.microns_per_pixel, "file"))
    assert (found.outcome.status, found.outcome.suggestion, found.cells) == ("not_assessable", None, [])
    assert "Pap smear" in found.outcome.reason


def test_a_real_scanner_s_jpeg_tiles_are_read_as_openslide_reads_them(real_data):
    path = real_data / "slides" / "cmu-1-small-region.svs"
    scan, reference = Scan(path), OpenSlide(path)
    expected = np.asarray(reference.read_region((0, 0), 0, reference.dimensions))[..., :3]
    assert scan.microns_per_pixel == float(reference.properties["openslide.mpp-x"])
    assert (scan.read(scan.whole) == expected).all()
