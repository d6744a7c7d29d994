import os

from playwright.sync_api import expect

from annotations.models import Image, Review
from portal.intake.models import Upload
from tests.browser import assert_accessible, log_in
from tests.slides import dotted_slide, without_networks


def test_a_slide_survives_a_reload_and_opens_with_its_map(page, live_server, cytotech, tmp_path, monkeypatch):
    without_networks(monkeypatch)
    path = dotted_slide(tmp_path / "slide.tif")
    os.truncate(path, 17_000_000)
    log_in(page, live_server.url, "cytotech")
    page.goto(f"{live_server.url}/upload/")
    pieces = []
    page.route("**/pieces/", lambda route: route.abort() if pieces else (pieces.append(1), route.continue_()))
    page.get_by_label("Accession number").fill("A1")
    page.get_by_label("Patient ID", exact=True).fill("P1")
    page.set_input_files("#files", path)
    page.get_by_role("button", name="Upload 1 image").click()
    row = page.locator("#uploads li")
    expect(row).to_contain_text("Trying again")

    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.unroute("**/pieces/")
    expect(row).to_contain_text("For A1, patient P124% has arrived")
    page.set_input_files("#files", path)
    expect(row).to_contain_text("3 squamous cells found")
    assert (Upload.objects.count(), Image.objects.get().file.read()) == (1, path.read_bytes())

    page.get_by_role("link", name="Review the case").click()
    expect(page.locator("#slide")).to_contain_text("Too few")
    page.get_by_role("button", name="Map").click()
    expect(page.locator("#slide-areas:not(.near) .high")).to_be_visible()
    assert_accessible(page)
    page.keyboard.press("1")  # On the map, the selected cell is a speck.
    expect(page.locator("#hint")).to_contain_text("Nothing was labelled")

    page.keyboard.press("w")
    page.get_by_role("button", name="1 suspicious").click()
    expect(page.locator("#hint")).to_contain_text("1 suspect cell, high grade")
    expect(page.locator("#slide-areas.near")).to_be_attached()
    expect(page.locator(".marker.selected")).to_have_text("HSIL?")
    page.keyboard.press("6")
    expect(page.locator(".marker.selected")).to_have_text("SCC")
    expect(page.locator("#saving")).to_have_text("All saved")
    assert list(Review.objects.values_list("cell__shape", "cell__row", "label")) == [
        ("nucleus", "high", "SCC")
    ]

    page.get_by_role("button", name="Map").click()
    expect(page.locator("#slide-areas:not(.near) .high")).to_be_visible()
    page.locator("#field").click(position={"x": 200, "y": 40})
    expect(page.locator("#opinions")).to_have_text("Nothing is selected")
    page.keyboard.press("1")
    expect(page.locator("#hint")).to_contain_text("Nothing is selected")
    assert Review.objects.count() == 1
