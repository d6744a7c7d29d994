"""A lab's day on the real server, with real workers and the real model."""

import io

import requests
from PIL import Image
from playwright.sync_api import expect

from diagnosis.datasets.drawn import draw_field
from tests.browser import assert_accessible, log_in
from tests.portal.reports.bench import pages_of

CASE_LIST = b"Accession,Patient ID,Name,Date of birth,HPV\nDAY-1,007,Day Patient,1980-02-01,positive\n"


def device(site, *arguments):
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {site.run('token', *arguments).split()[-1]}"
    return session


def open_form(page, url):
    page.goto(url)
    page.locator("#gallery .tile").first.wait_for()
    page.keyboard.press("r")
    page.locator("#bethesda:not([inert])").wait_for()


def finish(page, button, outcome):
    assert_accessible(page)
    page.get_by_role("button", name=button).click()
    expect(page.get_by_text(outcome)).to_be_visible(timeout=60_000)


def test_a_day(site, page):
    camera, lis = device(site, "Day camera"), device(site, "Day LIS", "--lis")

    log_in(page, site.url, "admin")
    page.goto(f"{site.url}/cases/import/")
    page.locator("input[type=file]").set_input_files(
        {"name": "day.csv", "mimeType": "text/csv", "buffer": CASE_LIST}
    )
    page.locator("main .button.primary").click()
    page.get_by_role("button", name="Import", exact=True).click()
    page.wait_for_url(lambda url: "import" not in url)

    file = io.BytesIO()
    Image.fromarray(draw_field(101, normal=8, koilocytes=2, high_grade=3).pixels).save(
        file, "JPEG", quality=95
    )
    image = camera.post(
        f"{site.url}/api/v1/images/?wait=60",
        data={"accession": "DAY-1", "patient_id": "007", "microns_per_pixel": 0.25},
        files={"file": file.getvalue()},
    ).json()
    assert image["status"] == "assessed"
    review = f"{site.url}/cases/{image['case']}/review/"

    log_in(page, site.url, "cytotech")
    open_form(page, review)
    page.get_by_label("Specimen", exact=True).select_option("liquid_based")
    page.get_by_label("Adequacy", exact=True).select_option("satisfactory")
    page.get_by_label("Squamous abnormality").select_option("LSIL")
    page.locator("#gallery .tile").first.click()
    page.keyboard.press("g")  # Only the first cell of the clump is labelled.
    page.keyboard.press("3")
    page.locator("#gallery .tile").first.click()
    page.get_by_role("button", name="Add selected cells").click()
    page.get_by_label("Note to the pathologist").fill("Koilocytes, and some small dark cells.")
    finish(page, "Refer to a pathologist", "DAY-1 is referred to a pathologist.")

    log_in(page, site.url, "pathologist")
    page.get_by_role("link", name="To sign").click()
    expect(page.get_by_text("DAY-1")).to_be_visible()
    open_form(page, review)
    expect(page.get_by_text("some small dark cells")).to_be_visible()
    page.get_by_role("button", name="Copy to the form").click()
    page.get_by_label("I screened the glass slide").check()
    expect(page.locator("#concerns")).to_contain_text("suggested as high grade, and not reviewed")
    page.get_by_label("I have seen these").check()
    finish(page, "Sign report", "DAY-1 is signed: LSIL.")
    first = lis.get(f"{site.url}/api/v1/reports/feed/").json()

    open_form(page, review)
    page.get_by_label("Squamous abnormality").select_option("HSIL")
    page.get_by_label("I screened the glass slide").check()
    page.get_by_label("Reason for the amendment").fill("The small cells are high grade.")
    finish(page, "Sign amendment", "DAY-1 is amended: HSIL.")
    second = lis.get(f"{site.url}/api/v1/reports/feed/", params={"after": first["cursor"]}).json()

    received = []
    for report in first["results"] + second["results"]:
        if report["accession"] == "DAY-1":
            resource = lis.get(report["fhir"]).json()["entry"][0]["resource"]
            text = pages_of(lis.get(report["pdf"]).content)[0]
            assert all(
                words in text for words in ("Day Patient", "007", f"({report['result']})", "Key cells")
            )
            received.append((resource["status"], resource["conclusionCode"][0]["coding"][0]["code"]))
    assert received == [("final", "62051000119105"), ("amended", "62061000119107")]
    assert "Day Patient" not in site.log
