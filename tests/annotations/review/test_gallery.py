from uuid import uuid4

import pytest

from annotations.analysis.results import result_of
from annotations.models import Image
from annotations.review import reviewing
from annotations.review.gallery import OPENING, confirmed_abnormal, gallery, more
from annotations.review.labels import add_lab_label
from annotations.review.summary import summarise
from tests.factories import UNCERTAIN, confirm, make_cell, make_image

pytestmark = pytest.mark.django_db


def everything():
    return Image.objects.all()


def test_rows_are_gravest_first_and_an_uncertain_cell_is_never_normal():
    image = make_image(cells=["NILM", "LSIL", UNCERTAIN, "SCC"])
    worst = make_cell(image, "HSIL", abnormal=0.99)
    rows = gallery(everything()).rows
    assert [(row.key, row.total) for row in rows] == [
        ("high", 2),
        ("low", 1),
        ("uncertain", 1),
        ("normal", 1),
    ]
    assert rows[0].cells[0] == worst


def test_the_opening_set_is_bounded_and_does_not_refill_as_it_is_reviewed(django_assert_num_queries):
    image = make_image(cells=["NILM"] * 14)
    cells = [make_cell(image, "LSIL", abnormal=0.99 - index / 100) for index in range(30)]
    with django_assert_num_queries(10):
        opened = gallery(everything())
        assert all(cell.prediction.model.normal_ranges and cell.image.width for cell in opened.to_review)
    bound = OPENING["low"]
    assert opened.unreviewed == cells[:bound]
    reviewing.review(cells={cell.pk: 0 for cell in opened.to_review}, label="NILM", reader=1, action=uuid4())
    reviewed = gallery(everything())
    assert (reviewed.to_review, reviewed.unreviewed) == (cells[:bound], [])
    assert more(everything(), "low", bound, 50) == cells[bound:]


def test_a_blind_reader_sees_no_suggestion_and_nothing_of_a_colleagues():
    image = make_image(cells=["HSIL", *["NILM"] * 15])
    high, own = image.cells.order_by("id")[:2]
    confirm(high, reader=1)
    confirm(own, "LSIL", reader=2)
    reviewing.add_cell(image=image, x=5, y=5, label="SCC", reader=1, action=uuid4())
    (row,) = gallery(everything(), blind_reader=2).rows
    cells = [*row.cells, *more(everything(), "all", len(row.cells), 50, blind_reader=2)]
    assert len(set(cells)) == row.total == 16
    assert {cell.prediction for cell in cells} == {None}
    assert {(cell.pk, cell.label) for cell in cells if cell.revision} == {(own.pk, "LSIL")}
    assert confirmed_abnormal(everything(), blind_reader=2) == [own]
    assert len(confirmed_abnormal(everything())) == 3


@pytest.mark.parametrize("flagged", [[], ["LSIL"], [*["HSIL"] * 40, "LSIL"]])
def test_the_length_of_a_blind_gallery_does_not_tell_what_was_flagged(flagged):
    image = make_image(cells=[*["NILM"] * 40, *flagged])
    (row,) = gallery(everything(), blind_reader=2).rows
    assert len(row.cells) == 36
    assert set(image.cells.filter(prediction__row="low")) <= set(row.cells)
    rest = more(everything(), "all", 36, 100, blind_reader=2)
    assert sorted(cell.pk for cell in [*row.cells, *rest]) == sorted(cell.pk for cell in image.cells.all())


def test_a_held_image_is_in_no_gallery_or_summary():
    make_image(cells=["HSIL"])
    Image.objects.update(held=True)
    assert gallery(everything()).rows == []
    assert summarise(everything()).images == 0


@pytest.mark.parametrize(
    "other", [{"status": "queued"}, {"status": "failed"}, {"status": "not_assessable"}, {"suggestion": None}]
)
def test_a_case_is_not_suggested_normal_while_any_image_is_unjudged(other):
    make_image(cells=["NILM"])
    normal = summarise(everything())
    assert normal.suggestion == "NILM"
    make_image(**other)
    assert summarise(everything()).suggestion is None
    assert (summarise(everything()).rank > normal.rank) == (other != {"status": "queued"})


def test_the_worst_image_decides_and_a_readers_finding_outranks_any_score():
    make_image(cells=["LSIL"], abnormal=0.99)
    missed = make_image(cells=["NILM"])
    assert (summarise(everything()).suggestion, summarise(everything()).rank) == ("LSIL", 0.99)
    add_lab_label("Atypical glandular", abnormal=True)
    confirm(missed.cells.get(), "Atypical glandular")
    found = summarise(everything().filter(pk=missed.pk))
    assert (found.confirmed, found.rank > 1) == ("Atypical glandular", True)


def test_a_result_lists_the_worst_cell_first_and_gives_a_reason_when_it_has_no_suggestion():
    assert [cell["label"] for cell in result_of(make_image(cells=["NILM", "HSIL"]))["cells"]] == [
        "HSIL",
        "NILM",
    ]
    for waiting in (make_image(status="queued"), make_image(held=True)):
        result = result_of(waiting)
        assert (result["status"], result["suggestion"], bool(result["reason"])) == ("queued", None, True)
