"""A slide's score and suggestion, from made-up cells."""

from dataclasses import replace

import numpy as np
import pytest

from diagnosis.labels import BETHESDA, NORMAL
from diagnosis.slides.concluding import conclude_slide
from diagnosis.slides.regions import BLURRED, FOREIGN, Area
from diagnosis.slides.scan import Box
from diagnosis.slides.tally import Tally, Vote

BOX = Box(0, 0, 100, 100)


def cells(count, label=NORMAL, abnormal=0.01, novelty=0.5, misfit=1.0, cell_probability=0.99999):
    scores = np.eye(len(BETHESDA))[BETHESDA.index(label) or 1] * abnormal
    scores[0] = 1 - abnormal
    votes = [Vote(label, abnormal, cell_probability, novelty, scores.tolist())] * count
    return Tally([Area(BOX, 1.0)] * (count // 100), votes=votes, squamous=count, misfit=misfit)


def normal_slide(count):
    """With lookalikes: the starter flags about 4% of the cells of normal fields."""
    lookalikes = [
        *cells(count * 3 // 100, "LSIL", 0.3, cell_probability=0.95).votes,
        *cells(count // 100, "HSIL", 0.4, cell_probability=0.95).votes,
    ]
    tally = cells(count)
    return replace(tally, votes=lookalikes + tally.votes[len(lookalikes) :])


NORMAL_SLIDE = normal_slide(6000)


@pytest.fixture
def conclude(starter):
    return lambda *tallies: conclude_slide(tallies, starter.rule)


def test_the_same_few_doubtful_cells_count_for_less_among_more(conclude):
    doubtful = cells(30, "LSIL", 0.62)
    few, many = conclude(cells(10), doubtful), conclude(NORMAL_SLIDE, doubtful)
    assert (few.suggestion, many.suggestion) == ("LSIL", None)
    assert few.abnormal > 0.5 > many.abnormal


def test_a_few_per_cent_of_clear_cells_are_a_lesion_at_any_size(conclude):
    for size in (500, 60_000):
        outcome = conclude(normal_slide(size), cells(size // 25, "HSIL", 0.9))
        assert outcome.suggestion == "HSIL" and outcome.abnormal > 0.5


def test_one_clear_high_grade_cell_is_never_outweighed(conclude):
    one = cells(1, "HSIL", 0.995)
    normal, among_many = conclude(NORMAL_SLIDE), conclude(normal_slide(60_000), one)
    assert (normal.suggestion, among_many.suggestion) == (NORMAL, None)
    assert "looks abnormal" in among_many.reason
    assert conclude(cells(1000), one).abnormal > among_many.abnormal > normal.abnormal


def test_a_normal_slide_s_few_clear_lookalikes_are_no_lesion(conclude):
    for size in (6000, 60_000):
        normal = conclude(normal_slide(size), cells(size // 1000, "HSIL", 0.9, cell_probability=0.98))
        lesion = conclude(normal_slide(size), cells(size // 25, "HSIL", 0.9))
        assert (normal.suggestion, lesion.suggestion) == (None, "HSIL")
        assert normal.abnormal < 0.5 < lesion.abnormal


def test_every_further_lesion_raises_a_large_slide_s_score(conclude):
    outcomes = [conclude(normal_slide(60_000), cells(count, "HSIL", 0.99)) for count in (0, 1, 180, 700)]
    scores = [round(outcome.abnormal, 3) for outcome in outcomes]
    assert scores == sorted(set(scores))
    assert [outcome.suggestion for outcome in outcomes] == [NORMAL, None, "HSIL", "HSIL"]


def test_the_grade_allows_for_the_number_of_cells_too(conclude):
    low = (NORMAL_SLIDE, cells(600, "LSIL", 0.98))
    assert conclude(*low, cells(2, "HSIL", 0.7)).suggestion == "LSIL"
    assert conclude(*low, cells(2, "HSIL", 0.95)).suggestion == "ASC-H"
    assert conclude(*low, cells(100, "HSIL", 0.9)).suggestion == "HSIL"


@pytest.mark.parametrize(
    ("tallies", "cause"),
    [
        ([NORMAL_SLIDE, Tally.failed(Box(0, 0, 1, 1))], "damaged or failed"),
        ([NORMAL_SLIDE, Tally([Area(BOX, 1.0, BLURRED)] * 8)], "12% is out of focus"),
        ([NORMAL_SLIDE, Tally([Area(BOX, 0.9, FOREIGN)])], "unlike a Pap smear"),
        ([NORMAL_SLIDE, cells(3, "LSIL", 0.9)], "looks abnormal"),
        ([cells(4999)], "only 4,999"),
        ([cells(6000, novelty=2)], "unlike any"),
        ([cells(6000, misfit=2)], "scale"),
        ([Tally()], "blank"),
        ([Tally([Area(BOX, 1.0, BLURRED)])], "100% is out of focus"),
    ],
)
def test_what_could_hide_a_lesion_rules_out_nilm(conclude, tallies, cause):
    outcome = conclude(*tallies)
    assert outcome.suggestion is None and cause in outcome.reason


@pytest.mark.parametrize("label", [NORMAL, "LSIL", "HSIL"])
def test_a_scale_that_the_cells_contradict_rules_out_every_suggestion(conclude, label):
    def slide(misfit):
        return conclude(cells(6000, label, 0.02 if label == NORMAL else 0.99, misfit=misfit))

    fitting, doubtful, wrong = slide(1.2), slide(1.45), slide(2)
    assert fitting.suggestion == label
    assert (doubtful.status, doubtful.suggestion) == ("assessed", None) and doubtful.abnormal <= 0.5
    assert (wrong.status, wrong.suggestion, wrong.abnormal) == ("not_assessable", None, None)
    assert "Check the scale" in doubtful.reason and "Check the scale" in wrong.reason


def test_a_lesions_own_large_cells_do_not_contradict_the_scale(conclude):
    assert conclude(NORMAL_SLIDE, cells(600, "HSIL", 0.99, misfit=1.7)).suggestion == "HSIL"


def test_dust_does_not(conclude):
    assert conclude(NORMAL_SLIDE, Tally([Area(BOX, 0.01, BLURRED)] * 200)).suggestion == NORMAL


def test_an_unreadable_part_does_not_hide_a_lesion_in_the_rest(conclude):
    assert conclude(cells(300, "HSIL", 0.99), Tally.failed(Box(0, 0, 900, 900))).suggestion == "HSIL"
