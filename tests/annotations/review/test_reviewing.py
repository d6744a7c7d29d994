from uuid import uuid4

import pytest
from django.db import IntegrityError

from annotations.errors import Refused, Stale
from annotations.models import Cell, Review
from annotations.review import reviewing
from annotations.review.labels import UNSURE, add_lab_label, reader_labels
from diagnosis.results import Scale
from tests.factories import confirm, make_cell, make_image

pytestmark = pytest.mark.django_db
FIRST, SECOND, PATHOLOGIST = 1, 2, 3


@pytest.fixture
def cell():
    return make_cell(make_image(), "LSIL")


def say(cell, label, reader=FIRST, seen=None, action=None):
    action = action or uuid4()
    reviewing.review(cells={cell.pk: seen}, label=label, reader=reader, action=action)
    cell.refresh_from_db()
    return action


def undo(cell, action, reader=FIRST):
    reviewing.undo(undone=action, reader=reader, action=uuid4())
    cell.refresh_from_db()


def test_a_review_labels_the_cell_and_records_what_the_reader_saw(cell):
    assert (cell.state, cell.label) == ("unreviewed", "")
    confirm(cell, "HSIL", suggestion_visible=False)
    review = Review.objects.get()
    assert (cell.state, cell.label, cell.prediction.label) == ("confirmed", "HSIL", "LSIL")
    assert (review.prediction, review.suggestion_visible) == (cell.prediction, False)


def test_sending_an_action_twice_does_it_once_even_after_later_ones(cell):
    action = say(cell, "HSIL", seen=0)
    say(cell, "NILM", seen=1)
    say(cell, "HSIL", seen=0, action=action)
    assert (cell.label, Review.objects.count()) == ("NILM", 2)


def test_an_action_id_cannot_be_used_for_something_else(cell):
    action = say(cell, "HSIL")
    for target, label in [(cell, "NILM"), (make_cell(cell.image), "HSIL")]:
        with pytest.raises(Refused, match="something else"):
            say(target, label, action=action)


def test_a_colleagues_change_is_not_overwritten_and_a_range_is_all_or_nothing(cell):
    other = make_cell(cell.image)
    say(cell, "HSIL", SECOND)
    with pytest.raises(Stale) as stale:
        reviewing.review(cells={cell.pk: 0, other.pk: 0}, label="NILM", reader=FIRST, action=uuid4())
    assert stale.value.cell_ids == [cell.pk]
    assert Review.objects.count() == 1


def test_a_readers_own_unanswered_writes_are_not_stale(cell):
    say(cell, "HSIL", seen=0)
    say(cell, "LSIL", seen=0)
    assert (cell.state, cell.label) == ("confirmed", "LSIL")


def test_undo_brings_back_the_label_before_and_keeps_the_record(cell):
    first, second = say(cell, "HSIL"), say(cell, "NILM")
    undo(cell, second)
    undo(cell, second)
    assert cell.label == "HSIL"
    undo(cell, first)
    assert (cell.state, cell.retired, Review.objects.count()) == ("unreviewed", False, 4)


def test_nobody_undoes_a_colleagues_review(cell):
    with pytest.raises(Refused, match="no such review"):
        undo(cell, say(cell, "HSIL"), SECOND)


def test_a_disagreement_keeps_the_gravest_opinion_until_it_is_settled(cell):
    say(cell, "HSIL", FIRST)
    say(cell, "NILM", SECOND)
    assert (cell.state, cell.label, cell.worst_label) == ("disputed", "NILM", "HSIL")
    assert [review.label for review in reviewing.opinions(reviewing.unsettled().get())] == ["HSIL", "NILM"]
    settled = reviewing.settle(cell_id=cell.pk, revision=2, label="ASC-H", reader=PATHOLOGIST, action=uuid4())
    assert (settled.state, settled.worst_label) == ("confirmed", "ASC-H")
    assert not reviewing.unsettled()


def test_an_unsure_cell_is_settled_only_by_a_definite_label(cell):
    say(cell, UNSURE)
    assert reviewing.unsettled().get().state == "unsure"
    with pytest.raises(Refused, match="definite"):
        reviewing.settle(cell_id=cell.pk, revision=1, label=UNSURE, reader=PATHOLOGIST, action=uuid4())


def test_an_added_cell_is_added_once_and_goes_when_undone():
    image, action = make_image(), uuid4()
    first, again = (
        reviewing.add_cell(image=image, x=5, y=6, label="HSIL", reader=FIRST, action=action) for _ in range(2)
    )
    assert (first, first.shape, first.added) == (again, "nucleus", True)
    undo(first, action)
    assert first.retired


@pytest.mark.parametrize("place", [(640, 5, 0, 0), (5, -1, 0, 0), (5, 5, 10, 0), (5, 5, 10, 481)])
def test_a_mark_must_lie_in_the_image(place):
    where = dict(zip(("x", "y", "width", "height"), place, strict=True))
    with pytest.raises(Refused):
        reviewing.add_cell(image=make_image(), label="HSIL", reader=FIRST, action=uuid4(), **where)
    assert not Cell.objects.exists()


def test_an_image_that_cannot_be_judged_can_still_be_labelled_as_a_whole():
    image = make_image(status="not_assessable")
    for label in ("NILM", "abnormal"):
        reviewing.label_image(image=image, label=label, reader=FIRST, action=uuid4())
    assert list(image.cells.values_list("shape", "label")) == [("image", "abnormal")]


def test_a_labs_own_label_can_be_given_to_a_box():
    image = make_image()
    box = {"image": image, "x": 50, "y": 50, "width": 40, "height": 20, "reader": FIRST}
    with pytest.raises(Refused, match="must be one of"):
        reviewing.add_cell(label="Candida", action=uuid4(), **box)
    add_lab_label("  Candida ", abnormal=False)
    assert reviewing.add_cell(label="Candida", action=uuid4(), **box).shape == "box"


@pytest.mark.parametrize("name", ["", "hsil", "Not a cell", "CANDIDA", "../up", "=1+1", "a/b", "x" * 41])
def test_a_label_that_is_taken_or_cannot_name_a_folder_is_refused(name):
    add_lab_label("Candida", abnormal=False)
    before = reader_labels()
    with pytest.raises(Refused):
        add_lab_label(name, abnormal=True)
    assert reader_labels() == before


def test_reviews_are_never_edited_and_reviewed_cells_never_dropped(cell):
    confirm(cell)
    for change in (Review.objects.get().save, Review.objects.get().delete, cell.prediction.save):
        with pytest.raises(TypeError, match="never"):
            change()
    with pytest.raises(IntegrityError):
        Cell.objects.update(retired=True)


def add(image, x, y, label, reader, action=None, **box):
    return reviewing.add_cell(
        image=image, x=x, y=y, label=label, reader=reader, action=action or uuid4(), **box
    )


def test_two_readers_who_add_one_nucleus_get_one_disputed_cell():
    image = make_image()
    first, second = add(image, 200, 200, "HSIL", reader=1), add(image, 206, 195, "NILM", reader=2)
    assert first == second
    assert (second.state, second.worst_label, second.x, second.y) == ("disputed", "HSIL", 200, 200)

    add(image, 230, 200, "NILM", reader=2)  # a neighbour, 7.5 µm away
    add(image, 200, 200, "LSIL", reader=2, width=80, height=80)
    assert image.cells.count() == 3


def test_adding_anywhere_in_a_found_nucleus_labels_that_cell():
    image = make_image(cells=["LSIL"], scale=Scale(0.5, "request"))
    found = image.cells.get()
    added = add(image, found.x + 11, found.y - 11, "HSIL", reader=1)  # 8 µm out, but within its outline
    assert (added, added.added, added.label, added.row) == (found, False, "HSIL", "low")


def test_a_cell_that_was_taken_back_comes_back_at_its_new_place():
    image, action = make_image(), uuid4()
    first = add(image, 200, 200, "HSIL", reader=1, action=action)
    reviewing.undo(undone=action, reader=1, action=uuid4())
    add(image, 208, 200, "LSIL", reader=2)
    assert list(image.cells.values_list("pk", "x", "label", "retired")) == [(first.pk, 208, "LSIL", False)]


@pytest.mark.parametrize("visible", [True, False])
def test_a_strict_label_does_not_overwrite_the_readers_own_later_one(visible):
    cell = confirm(make_image(cells=["LSIL"]).cells.get(), "HSIL", reader=1)
    late = {"label": "NILM", "reader": 1, "suggestion_visible": visible, "strict": True}
    with pytest.raises(Stale):
        reviewing.review(cells={cell.pk: 0}, action=uuid4(), **late)
    assert reviewing.review(cells={cell.pk: 1}, action=uuid4(), **late)[0].label == "NILM"
