from playwright.sync_api import expect

from annotations.models import Image
from portal.intake.models import Upload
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
    for row in (notes, photo):
        row.get_by_role("button", name=f"Send to {case}, patient {case.patient.identifier} instead").click()
    expect(photo).to_contain_text("Not assessable")
    expect(notes).to_contain_text("<b>notes</b>.pngNot uploaded")
    expect(notes.locator(".why")).to_contain_text("image")
    assert [image.name for image in case.images()] == ["photo"]
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert_accessible(page)


def send(page, accession, **files):
    page.get_by_label("Accession number").fill(accession)
    page.get_by_label("Patient ID", exact=True).fill(f"P-{accession}")
    choose(page, "#files", **files)
    page.get_by_role("button", name="Upload 1 image").click()


def filed():
    return dict(Image.objects.values_list("name", "slide__case_link__case__accession"))


def test_a_file_that_is_tried_again_keeps_its_own_case(page, live_server, cytotech):
    log_in(page, live_server.url, "cytotech")
    page.goto(f"{live_server.url}/upload/")
    rows = page.locator("#uploads li")
    page.context.set_offline(True)
    send(page, "C-2", first=png())
    expect(rows.first).to_contain_text("Not uploaded")
    page.context.set_offline(False)
    send(page, "C-3", second=png())
    expect(rows.last).to_contain_text("Not assessable")

    page.get_by_role("button", name="Try again").click()
    expect(rows.first).to_contain_text("Not assessable")
    assert filed() == {"first": "C-2", "second": "C-3"}
    expect(rows.locator(".destination")).to_have_text(["For C-2, patient P-C-2", "For C-3, patient P-C-3"])


def test_a_resumed_file_asks_when_the_form_names_another_case(page, live_server, cytotech, tmp_path):
    path = tmp_path / "large.png"
    path.write_bytes(png().ljust(17_000_000, b"\0"))
    log_in(page, live_server.url, "cytotech")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{live_server.url}/upload/")
    page.route("**/pieces/", lambda route: route.fulfill(status=400, json={"detail": "Not now."}))
    page.get_by_label("Accession number").fill("C-2")
    page.get_by_label("Patient ID", exact=True).fill("P2")
    page.set_input_files("#files", path)
    page.get_by_role("button", name="Upload 1 image").click()
    row = page.locator("#uploads li")
    expect(row).to_contain_text("Not now.")

    page.reload()
    expect(row).to_contain_text("For C-2, patient P2")
    page.get_by_label("Accession number").fill("C-3")
    page.set_input_files("#files", path)
    expect(row).to_contain_text("begun with other details")
    assert Upload.objects.get().received == 0

    page.unroute("**/pieces/")
    page.get_by_label("Accession number").fill("")
    page.get_by_role("button", name="Try again").click()  # The form is empty, and has no say.
    expect(row).to_contain_text("Not assessable")
    assert filed() == {"large.png": "C-2"}


def test_an_open_page_does_not_upload_for_whoever_logs_in_next(page, live_server, cytotech, pathologist):
    log_in(page, live_server.url, "cytotech")
    page.goto(f"{live_server.url}/upload/")
    log_in(page.context.new_page(), live_server.url, "pathologist")
    send(page, "C-2", first=png())
    expect(page.locator("#uploads li")).to_contain_text("Someone else has logged in")
    assert filed() == {}
