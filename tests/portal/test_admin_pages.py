"""A new lab's first hour, in Chromium."""

from playwright.sync_api import expect

from portal.accessioning.moving import slide_of
from portal.accounts.links import first_account_path
from portal.cases.models import Case
from tests.browser import assert_accessible, log_in
from tests.cast import PASSWORD
from tests.factories import make_image

CASE_LIST = b"Accession;Patient ID;Name;DOB\nC-1;007;Demo 1;03/04/1980\nC-2;008;Demo 2;05/06/1975\n"


def test_an_admin_sets_up_a_lab_and_imports_its_first_cases(page, live_server):
    def press(name, role="button", /, **typed):
        for label, text in typed.items():
            page.locator(f"main [name={label}]").fill(text)
        page.locator("main").get_by_role(role, name=name, exact=True).first.click()
        page.wait_for_load_state()

    def visit(path):
        page.goto(live_server.url + path)

    visit(first_account_path())
    press("Create account", username="founder", password1=PASSWORD, password2=PASSWORD, name="Lab Founder")

    visit("/users/new/")
    page.get_by_label("Cytotechnologist", exact=True).check()
    press("Save", username="reader", name="New Reader")
    link = page.locator("#secret").inner_text()
    assert_accessible(page)
    press("Done", "link")

    visit("/devices/new/")
    press("Save", name="Bench camera", microns_per_pixel="0.25")
    expect(page.locator("#secret")).to_contain_text("cyt_")
    press("Done", "link")

    visit("/cases/import/")
    page.get_by_label("CSV or XLSX file").set_input_files(
        {"name": "a.csv", "mimeType": "", "buffer": CASE_LIST}
    )
    press("Preview")
    assert_accessible(page)
    press("Day first: 03/04 is 3 April")
    expect(page.get_by_role("cell", name="3 Apr 1980")).to_be_visible()
    press("Import")
    page.get_by_label("Tick C-1").check()
    page.get_by_label("Assign ticked cases to").select_option(label="New Reader")
    press("Assign")

    case = Case.objects.get(assignee__username="reader", patient__identifier="007")
    make_image(slide_of(case, ""), status="failed")
    press("C-1", "link")  # She is a reader too, so this opens the review screen.
    press("C-1", "link")
    press("Edit", "link")
    press("Save", requester="Clinic 4")
    expect(page.get_by_text("Clinic 4")).to_be_visible()
    press("Move to another patient", "link")
    press("Show the patient", patient_id="008", reason="The labels were swapped.")
    expect(page.get_by_role("alert")).to_contain_text("Case C-1 will be filed under Demo 2 (ID 008")
    press("Move the case")
    press("Demo 2", "link")
    expect(page.get_by_role("row")).to_have_count(3)
    visit("/audit/")
    expect(page.get_by_text("The labels were swapped.").first).to_be_visible()

    page.context.clear_cookies()
    page.goto(link)
    press("Set password", new_password1=PASSWORD, new_password2=PASSWORD)
    expect(page.locator("header")).to_contain_text("New Reader")


def test_the_api_reference_works_offline(page, live_server, admin):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    log_in(page, live_server.url, "admin")

    page.goto(f"{live_server.url}/api/v1/docs/")

    page.get_by_text("/api/v1/images/", exact=True).first.wait_for()
    assert_accessible(page)
    assert [url for url in asked if not url.startswith((live_server.url, "data:"))] == []
