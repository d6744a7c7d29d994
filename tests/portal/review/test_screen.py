"""The review screen in Chromium, on cells from the factories."""

import pytest
from playwright.sync_api import expect

from annotations.models import Cell, Review
from tests.browser import assert_accessible
from tests.desk import blindfold, file_image
from tests.factories import confirm
from tests.portal.review.screen import captions, labels, press, saved


def test_keys_decide_ranges_and_undo(page, open_case, case):
    image = file_image(case, ["HSIL", "HSIL", "LSIL", "LSIL", "LSIL", "uncertain", *["NILM"] * 14])
    open_case()
    expect(page.locator("#progress-text")).to_have_text("0 of 6 flagged reviewed")
    expect(page.locator("#model-says")).to_have_text("Model Look first not validated here")
    expect(page.locator("#measurements tr").first).to_have_text("Nucleus, µm²130▲20–70")

    press(page, "Enter", "a", "Shift+ArrowRight", "Shift+ArrowRight", "2")
    press(page, "Enter", "x")  # an uncertain cell offers nothing to confirm
    expect(page.locator("#progress-text")).to_have_text("6 of 6 flagged reviewed")
    saved(page)
    assert labels(image)[:7] == ["HSIL", "abnormal", "ASC-US", "ASC-US", "ASC-US", "not-a-cell", ""]

    press(page, "z", "z", "u")
    saved(page)
    assert labels(image)[:6] == ["HSIL", "abnormal", "unsure", "", "", ""]
    expect(page.locator(".caption.confirmed")).to_have_text(["HSIL", "Abnormal", "Unsure"])

    page.keyboard.down("Enter")
    page.keyboard.down("Enter")  # the key repeats
    page.keyboard.up("Enter")
    saved(page)
    assert labels(image)[3:5] == ["LSIL", ""]

    expect(captions(page)).to_have_count(18)
    page.get_by_role("button", name="Show more").click()
    expect(captions(page)).to_have_count(20)
    assert page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [1366, 768]
    overview = page.locator("#overview canvas").bounding_box()
    assert min(overview["width"], overview["height"]) > 80
    press(page, "?")
    assert_accessible(page)


def test_marking_what_the_model_missed(page, open_case, case):
    image = file_image(case, status="not_assessable", reason="The image is out of focus.")
    open_case()
    expect(page.locator(".unassessed .tile")).to_contain_text("The image is out of focus.")
    expect(page.locator("#scale-bar")).to_contain_text("µm")
    press(page, "Enter", "5")  # there is no suggestion to confirm

    view = page.locator("#field").bounding_box()
    x, y, zoom = view["x"] + view["width"] / 2, view["y"] + view["height"] / 2, view["height"] / image.height
    page.mouse.click(x - 100 * zoom, y + 50 * zoom)
    press(page, "3")
    page.mouse.click(x, y - 150)
    press(page, "Escape", "l")
    page.get_by_label("New label").fill("Candida")
    page.get_by_role("button", name="Add the label").click()
    expect(page.get_by_role("button", name="Candida")).to_be_focused()
    press(page, "Escape", "b")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 120 * zoom, y + 80 * zoom, steps=3)
    page.mouse.up()
    press(page, "7")
    saved(page)

    whole, nucleus, box = image.cells.order_by("id")
    assert [(cell.shape, cell.label) for cell in (whole, nucleus, box)] == [
        ("image", "HSIL"),
        ("nucleus", "LSIL"),
        ("box", "Candida"),
    ]
    assert (nucleus.x, nucleus.y) == pytest.approx((220, 290), abs=2)
    assert (box.x, box.y, box.width, box.height) == pytest.approx((380, 280, 120, 80), abs=2)
    press(page, "z")
    expect(captions(page)).to_have_text(["LSIL"])
    saved(page)
    assert labels(image) == ["HSIL", "LSIL"]


def test_work_goes_on_without_the_server_and_is_saved_once(page, open_case, case):
    image = file_image(case, ["HSIL", "LSIL", "LSIL"])
    open_case()
    # The first label reaches the server, but no answer comes back.
    page.route("**/api/v1/reviews/**", lambda route: (route.fetch(), route.abort()))
    press(page, "6", "1", "z", "4")

    expect(captions(page)).to_have_text(["SCC", "ASC-H", "LSIL?"])
    expect(page.locator("#saving")).to_have_text("4 changes not saved")
    expect(page.locator(".tile.unsaved")).to_have_count(2)
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    cookies = page.context.cookies()
    page.context.clear_cookies(name="sessionid")
    page.unroute_all(behavior="wait")
    expect(page.get_by_text("Your login has expired")).to_be_visible()
    page.context.add_cookies(cookies)
    page.evaluate("dispatchEvent(new Event('focus'))")
    saved(page)
    assert labels(image) == ["SCC", "ASC-H", ""]
    assert Review.objects.count() == 4


def test_a_colleagues_change_is_shown_and_not_overwritten(page, open_case, case, cytotech):
    image = file_image(case, ["LSIL", "LSIL", "LSIL"])
    first, _, third = image.cells.order_by("id")
    page.route("**/presence/", lambda route: route.abort())
    open_case()
    page.wait_for_load_state("networkidle")  # Else the first markers might bring the news.
    confirm(first, "HSIL", cytotech)

    press(page, "Shift+ArrowRight", "1")
    expect(page.get_by_role("alert").filter(has_text=f"{cytotech.name} labelled this HSIL")).to_be_visible()
    expect(page.locator(".tile.unsaved")).to_have_count(0)
    expect(page.locator("#saving")).to_have_text("1 change not saved")
    expect(captions(page)).to_have_text(["HSIL", "NILM", "LSIL?"])
    assert labels(image) == ["HSIL", "NILM", ""]

    page.get_by_role("button", name="Save NILM as well").click()
    confirm(third, "ASC-H", cytotech)
    page.unroute_all()
    expect(captions(page)).to_have_text(["Disputed", "NILM", "ASC-H"])

    open_case("/settle/")
    expect(page.locator("#opinions")).to_contain_text(f"{cytotech.name}HSILYouNILM")
    press(page, "5")
    expect(page.locator("#progress-text")).to_have_text("1 of 1 settled")
    saved(page)
    first.refresh_from_db()
    assert (first.state, first.label) == (Cell.State.CONFIRMED, "HSIL")


def test_a_blind_reader_has_nothing_to_confirm(page, open_case, case, pathologist, cytotech):
    image = file_image(case, ["HSIL", "NILM"])
    confirm(image.cells.first(), "HSIL", cytotech)
    blindfold(pathologist, case, cytotech)
    open_case()
    press(page, "Enter", "3")

    expect(captions(page)).to_have_text(["LSIL", "No label"])
    saved(page)
    assert "HSIL" not in page.locator("#workspace").inner_html()


def test_the_count_owns_up_to_flagged_cells_that_are_folded_away(page, open_case, case):
    image = file_image(case, [*["HSIL"] * 26, "uncertain", *["NILM"] * 13])
    open_case()
    expect(page.locator("#loading")).to_be_hidden()
    press(page, *["Shift+ArrowRight"] * 24, "Enter")
    expect(page.locator("#hint")).to_have_text("Nothing was confirmed: 1 of these 25 must be given a label.")
    press(page, "1")
    expect(page.locator("#progress")).to_have_text("25 of 25 flagged reviewed 2 more not shown")

    press(page, "n")
    expect(page.locator("#progress-text")).to_have_text("25 of 27 flagged reviewed")
    expect(page.locator("#progress-folded")).to_be_hidden()
    expect(page.locator(".tile[aria-selected=true] .caption")).to_have_text("HSIL?")
    press(page, "Enter", "Enter", "n")
    expect(page.locator("#hint")).to_have_text("No flagged cell is waiting for review.")
    saved(page)
    assert labels(image).count("HSIL") == 2
