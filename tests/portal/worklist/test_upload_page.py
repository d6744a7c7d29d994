from playwright.sync_api import expect

from tests.browser import assert_accessible, log_in
from tests.factories import png


def choose(page, picker, **files):
    given = [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    page.set_input_files(picker, given)


def test_on_a_phone_each_file_gets_its_own_answer(page, live_server, cytotech, case):
    page.set_viewport_size({"width": 375, "height": 700})
    log_in(page, live_server.url, "cytotech")
    page.goto(f"{live_server.url}/upload/")
    page.get_by_label("Accession number").fill(case.accession)
    page.get_by_label("Patient ID", exact=True).fill("another patient")
    choose(page, "#files", **{"<b>notes</b>.png": b"not an image"})
    choose(page, "[capture=environment]", photo=png())
    notes, photo = page.locator("#uploads li").all()

    page.get_by_role("button", name="Upload 2 images").click()
    expect(photo).to_contain_text("Not uploaded")
    expect(photo).to_contain_text("another patient")

    page.get_by_label("Patient ID", exact=True).fill(case.patient.identifier)
    page.get_by_role("button", name="Try again").click()
    expect(photo).to_contain_text("Not assessable")
    expect(notes).to_contain_text("<b>notes</b>.pngNot uploaded")
    expect(notes.locator(".why")).to_contain_text("image")
    assert [image.name for image in case.images()] == ["photo"]
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert_accessible(page)
