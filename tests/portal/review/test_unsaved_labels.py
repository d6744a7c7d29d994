"""A label is saved under its own reader or stays in sight, whatever happens to the tab."""

from playwright.sync_api import expect

from annotations.models import Review
from tests.browser import assert_accessible, log_in
from tests.desk import file_image
from tests.factories import confirm
from tests.portal.review.screen import captions, labels, press, saved


def cut_off(page):
    for path in ("reviews/**", "images/*/cells/", "images/*/label/"):
        page.route(f"**/api/v1/{path}", lambda route: route.abort())


def test_labels_wait_for_their_own_reader_when_a_colleague_logs_in(
    page, open_case, live_server, case, pathologist, cytotech
):
    file_image(case, ["HSIL", "LSIL"])
    open_case()
    tab = page.context.new_page()
    log_in(tab, live_server.url, "cytotech")
    press(page, "6")
    expect(page.locator("#trouble-login")).to_be_visible()
    page.close()

    saved(open_case(tab=tab))
    expect(captions(tab)).to_have_text(["HSIL?", "LSIL?"])
    assert not Review.objects.exists()

    log_in(tab, live_server.url, "pathologist")
    tab.get_by_role("link", name="Open their page to save them").click()
    expect(captions(tab)).to_have_text(["SCC", "LSIL?"])
    saved(tab)
    assert list(Review.objects.values_list("reader", "label")) == [(pathologist.pk, "SCC")]


def test_every_kind_of_step_outlives_a_closed_tab(page, open_case, case, no_worker):
    image = file_image(case, ["HSIL", "LSIL"])
    open_case()
    press(page, "6")
    saved(page)
    cut_off(page)
    press(page, "z", "4", "2", "ArrowLeft", "5", "w")
    expect(page.locator("#scale-bar")).to_be_visible()
    press(page, "3", "c", "2", "3")
    expect(page.locator("#saving")).to_have_text("7 changes not saved")
    tab = page.context.new_page()
    page.close()

    open_case(tab=tab)
    expect(captions(tab)).to_have_text(["HSIL", "ASC-US", "LSIL"])
    saved(tab)
    assert labels(image) == ["HSIL", "ASC-US", "LSIL", "LSIL"]
    assert (Review.objects.count(), tab.evaluate("Object.keys(localStorage)")) == (8, ["tileSize"])


def test_a_label_that_clashed_counts_as_unsaved_until_it_is_dealt_with(page, open_case, case, cytotech):
    image = file_image(case, ["LSIL"])
    page.route("**/presence/", lambda route: route.abort())
    open_case()
    confirm(image.cells.get(), "NILM", cytotech)
    press(page, "5")
    expect(page.get_by_role("button", name="Save HSIL as well")).to_be_visible()
    expect(page.locator("#saving")).to_have_text("1 change not saved")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    assert_accessible(page)
    tab = page.context.new_page()
    page.close()

    open_case(tab=tab).get_by_role("button", name="Save HSIL as well").click()
    expect(captions(tab)).to_have_text(["Disputed"])
    saved(tab)
    assert image.cells.get().worst_label == "HSIL"


def test_a_label_left_behind_does_not_overwrite_the_readers_own_later_one(page, open_case, case, pathologist):
    image = file_image(case, ["LSIL"])
    open_case()
    cut_off(page)
    press(page, "1")
    expect(page.locator("#saving")).to_have_text("1 change not saved")
    tab = page.context.new_page()
    page.close()
    confirm(image.cells.get(), "HSIL", pathologist)  # on another computer

    open_case(tab=tab)
    expect(tab.locator("#notices")).to_contain_text("You have labelled this HSIL in another window")
    tab.get_by_role("button", name="Discard mine").click()
    saved(tab)
    saved(open_case(tab=tab))
    assert labels(image) == ["HSIL"]
