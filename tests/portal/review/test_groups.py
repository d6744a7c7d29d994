"""A clump in the gallery, its markers, and a box by keyboard."""

import pytest
from playwright.sync_api import expect

from tests.desk import file_image
from tests.factories import confirm, make_cell
from tests.portal.review.screen import captions, labels, press, saved


def test_a_clump_has_one_tile_until_it_is_split(page, open_case, case):
    image = file_image(case)
    for x, label, abnormal in (
        (175, "HSIL", 0.9),
        (240, "ASC-H", 0.8),
        (280, "LSIL", 0.7),
        (560, "HSIL", 0.13),
    ):
        make_cell(image, label, x=x, y=200, abnormal=abnormal)
    make_cell(image, "NILM", x=200, y=245)
    open_case()
    expect(page.locator(".tile:not(.whole) .about")).to_have_text(["3 cells", "weak", ""])
    expect(page.locator("#markers .marker")).to_have_count(3)
    expect(page.locator("#markers text")).to_have_text(["HSIL?"])

    press(page, "Enter")
    expect(page.locator("#progress-text")).to_have_text("3 of 4 flagged reviewed")
    expect(page.locator("#scores li")).to_have_text(
        ["Abnormal13%", "If it is abnormal", "High grade100%", "Low grade0%"]
    )
    expect(page.locator("#markers .marker")).to_have_count(1)
    saved(page)
    assert labels(image) == ["HSIL", "HSIL", "HSIL", "", ""]

    press(page, "z", "g", "x", "g")
    expect(captions(page)).to_have_text(["Not a cell", "ASC-H?", "HSIL?", "NILM?"])
    press(page, "m")
    expect(page.locator("#markers .marker.quiet")).to_have_count(1)
    saved(page)
    assert labels(image) == ["not-a-cell", "", "", "", ""]


def test_a_box_by_keyboard_and_whose_cell_is_disputed(page, open_case, case, cytotech):
    image = file_image(case, status="not_assessable")
    open_case()
    expect(page.locator("#scale-bar")).to_be_visible()
    press(page, "b", "ArrowRight", "ArrowRight", "ArrowDown", "a")
    saved(page)
    box = image.cells.get()
    assert (box.shape, box.label) == ("box", "abnormal")
    assert (box.x, box.y, box.width, box.height) == pytest.approx((320, 240, 220, 130), abs=3)

    confirm(box, "NILM", cytotech)
    open_case("/settle/")
    expect(page.locator("#whose")).to_contain_text(
        f"{case.patient.name} · ID {case.patient.identifier} · {case}"
    )
