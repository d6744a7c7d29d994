"""A stated scale that the cells contradict gives no confident result, and a right one costs nothing."""

import numpy as np
import pytest

from diagnosis.labels import ABNORMAL, HIGH_GRADE, NORMAL
from diagnosis.pipeline import assess
from diagnosis.results import Scale
from diagnosis.slides.scan import Scan
from diagnosis.slides.whole import assess_slide
from portal.benchmarks.slides.tiling import as_scanned, write_slide


@pytest.fixture(scope="module")
def normal_fields(unseen_fields):
    return [field.load() for field in unseen_fields if {mark.label for mark in field.marks} == {NORMAL}][:4]


def is_turned_away(result):
    return (result.status, result.suggestion, result.abnormal) == ("not_assessable", None, None) and (
        "Check the scale" in result.reason
    )


@pytest.mark.parametrize(
    "scale", [Scale(1.0, "file"), Scale(0.5, "device"), Scale(0.12, "request")], ids=lambda each: each.source
)
def test_a_field_far_from_its_stated_scale_has_no_score_and_no_cells(
    starter, normal_fields, lesion_field, scale
):
    for pixels in (normal_fields[0], lesion_field.load()):
        result = assess(starter, pixels, scale)
        assert is_turned_away(result) and result.cells == []
        assert result.scale == scale
        assert "suggests 0.2" in result.reason and f"the {scale.source} says" in result.reason


def test_a_smaller_error_withholds_the_results_that_it_changes(starter, normal_fields):
    unflagged = [
        pixels
        for pixels in normal_fields
        if assess(starter, pixels, Scale(0.25, "device")).suggestion not in ABNORMAL
    ]
    results = [assess(starter, pixels, Scale(0.35, "device")) for pixels in unflagged]
    assert len(results) >= 3
    assert not any(result.suggestion in ABNORMAL for result in results)
    withheld = [result for result in results if "depends on which is right" in (result.reason or "")]
    assert withheld
    for result in withheld:
        assert result.abnormal < 0.6
        assert result.cells and all(cell.uncertain for cell in result.cells)


def test_high_grade_fields_keep_their_flag_at_the_right_scale(starter, cric):
    high = [field for field in cric if any(mark.label in ("HSIL", "SCC") for mark in field.marks)]
    for field in high[::6]:
        assert assess(starter, field.load(), Scale(0.25, "device")).suggestion in HIGH_GRADE


@pytest.mark.parametrize("error", [0.35, 3])
def test_a_crop_far_from_its_stated_scale_is_turned_away(starter, herlev, error):
    for crop in herlev[::120]:
        assert is_turned_away(assess(starter, crop.load(), Scale(0.201 * error, "device")))


@pytest.mark.parametrize("stated", [0.12, 0.37, 0.5, 1.0])
def test_a_slide_at_a_wrong_scale_has_no_suggestion(starter, normal_fields, tmp_path, stated):
    path = write_slide(tmp_path / "slide.tif", [*map(as_scanned, normal_fields)], np.array([[0, 1]]), stated)
    found = assess_slide(starter, Scan(path), Scale(stated, "file"))
    assert found.outcome.suggestion is None and "Check the scale" in found.outcome.reason
    assert (found.outcome.abnormal or 0) <= 0.5
    assert stated == 0.37 or found.cells == []
