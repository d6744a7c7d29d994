"""From upload to a corrected cell, in Chromium, with a real server, worker and model."""

import csv

from playwright.sync_api import expect

from tests.browser import assert_accessible, log_in


def test_a_pathologist_uploads_a_real_field_and_corrects_a_cell(page, site, real_data):
    with (real_data / "cric" / "classifications.csv").open() as table:
        name = next(
            row["image_filename"] for row in csv.DictReader(table) if row["bethesda_system"] == "LSIL"
        )
    field = (real_data / "cric" / "images" / name).read_bytes()
    log_in(page, site.url, "pathologist")
    page.get_by_role("link", name="Upload", exact=True).click()
    page.get_by_label("Accession number").fill("FIRST-1")
    page.get_by_label("Patient ID", exact=True).fill("FIRST-0001")
    page.set_input_files("#files", {"name": name, "mimeType": "image/jpeg", "buffer": field})
    page.get_by_role("button", name="Upload 1 image").click()
    expect(page.locator("#uploads")).to_contain_text("cells found", timeout=180_000)

    page.get_by_role("link", name="Review the case").click()
    expect(page.locator("#scale")).to_contain_text("estimated")
    cell = page.locator(".tile[aria-selected=true]").get_attribute("data-cell")
    tile = page.locator(f".tile[data-cell='{cell}']")
    expect(tile.locator(".suggested")).to_be_visible()
    expect(page.locator("#markers .outline.nucleus")).to_be_visible()
    page.keyboard.press("a")  # a label that the model never suggests
    expect(page.locator("#saving")).to_have_text("All saved")

    page.reload()
    expect(tile.locator(".confirmed")).to_have_text("Abnormal")
    page.wait_for_function("(picture) => picture.naturalWidth > 0", arg=tile.locator("img").element_handle())
    assert_accessible(page)

    page.keyboard.press("s")
    page.get_by_label("Microns per pixel").fill("0.27")
    page.keyboard.press("Enter")
    expect(page.locator("#scale")).to_have_text("0.27 µm/px")
    expect(page.locator("#unassessed")).to_be_hidden(timeout=180_000)
    expect(tile.locator(".confirmed")).to_have_text("Abnormal")
