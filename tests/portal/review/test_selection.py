"""A key labels only what is in view and marked as selected."""

from uuid import uuid4

from playwright.sync_api import expect

from annotations.analysis.analysing import request_analysis
from annotations.models import Cell, Review
from annotations.review import reviewing
from tests.desk import file_image
from tests.factories import make_cell, png
from tests.portal.review.screen import captions, labels, press, saved


def drawn(page):
    expect(page.locator("#scale-bar")).to_be_visible()


def test_a_cell_that_was_panned_out_of_view_is_not_labelled(page, open_case, case):
    image = file_image(case, data=png(3000, 2000))
    make_cell(image, "HSIL", x=600, y=600)
    open_case()
    drawn(page)
    press(page, *["Alt+ArrowDown"] * 12, "1")
    expect(page.locator("#hint")).to_contain_text("the selected cell is out of view")
    assert labels(image) == [""]

    press(page, "Escape", "5")
    saved(page)
    assert labels(image) == ["HSIL"]


def test_a_whole_image_is_not_labelled_while_only_a_corner_of_it_shows(page, open_case, case):
    file_image(case, status="not_assessable")
    open_case()
    drawn(page)
    press(page, "+", "+", "+", "1")
    expect(page.locator("#hint")).to_contain_text("press W")
    press(page, "w", "5")
    saved(page)
    assert list(Review.objects.values_list("label", flat=True)) == ["HSIL"]


def test_a_new_analysis_that_drops_the_selected_cell_selects_no_other(page, open_case, case):
    image = file_image(case, ["HSIL", "LSIL"])
    open_case()
    Cell.objects.filter(row="high").update(retired=True)
    request_analysis(image)

    expect(page.locator("#opinions")).to_have_text("Nothing is selected")
    press(page, "1")
    expect(page.locator("#hint")).to_contain_text("Nothing is selected")
    expect(captions(page)).to_have_text(["LSIL?"])
    press(page, "n", "3")
    saved(page)
    assert labels(image) == ["LSIL"]


def test_adding_at_the_centre_selects_the_cell_that_is_there(page, open_case, case):
    image = file_image(case, data=png(3000, 2000))
    make_cell(image, "LSIL", x=1500, y=1000)
    open_case()
    drawn(page)
    press(page, "c", "5")
    saved(page)
    assert labels(image) == ["HSIL"]
    expect(captions(page)).to_have_text(["HSIL"])


def test_a_nucleus_that_a_colleague_has_just_added_shows_once_as_disputed(
    page, open_case, case, cytotech, no_worker
):
    image = file_image(case)
    page.route("**/presence/", lambda route: route.abort())
    open_case()
    drawn(page)
    press(page, "c")
    reviewing.add_cell(image=image, x=324, y=236, label="HSIL", reader=cytotech.pk, action=uuid4())
    press(page, "1")
    expect(captions(page)).to_have_text(["Disputed"])
    press(page, "5")
    saved(page)
    assert list(image.cells.values_list("state", "label")) == [("confirmed", "HSIL")]
