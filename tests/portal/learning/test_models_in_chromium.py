import re

from playwright.sync_api import expect

from tests.browser import assert_accessible, log_in, open_model_page
from tests.site import running_site

expect.set_options(timeout=120_000)

A_LAB_WITH_ONE_CASE_TO_CORRECT = """
from portal.accounts.roles import CONSOLE
from portal.accessioning.moving import slide_of
from portal.accessioning.orders import place_order
from tests import cast, learning_lab

cast.make_user("pathologist")
learning_lab.add_reviewed_patients(2, "training", normal=12, high=12)
learning_lab.add_reviewed_patients(1, "validation", normal=12, high=0, seed=1)
case, _ = place_order(CONSOLE, accession="C-1", patient_id="1")
learning_lab.add_patient(learning_lab.remembered(2)("HSIL", 3), "training", slide_of(case, ""))
print(case.pk)
"""


def test_from_corrections_to_retraining_promotion_and_rollback(page, tmp_path):
    """On a site of its own, with the real training worker."""
    with running_site(tmp_path) as site:
        case = site.python(A_LAB_WITH_ONE_CASE_TO_CORRECT).strip()
        log_in(page, site.url, "pathologist")
        page.goto(f"{site.url}/cases/{case}/review/")
        page.wait_for_selector(".tile[aria-selected=true]")
        page.keyboard.press("6")
        expect(page.locator(".tile:has(.confirmed)")).to_have_text("SCC3 cells")
        expect(page.locator("#saving")).to_have_text("All saved")

        open_model_page(page)
        live = page.get_by_role("region", name="Live model").locator("dd").first
        starter = live.inner_text()
        expect(page.get_by_text("63 cells have been confirmed since the last training")).to_be_visible()
        page.get_by_role("button", name="Quick refit").click()
        expect(page.get_by_text("too few high-grade validation cells")).to_be_visible()
        expect(page.get_by_text("and 51 training cells")).to_be_visible()
        candidate = page.get_by_role("heading", name=re.compile("^Candidate ")).locator(".mono").inner_text()
        assert_accessible(page)

        page.get_by_role("button", name="Promote").click()
        expect(page.get_by_text("Give a reason for promoting")).to_be_visible()
        page.get_by_label("Reason").fill("<b>Tried</b> on our teaching set.")
        page.get_by_role("button", name="Promote").click()
        expect(live).to_have_text(candidate)
        expect(page.get_by_text("<b>Tried</b> on our teaching set.")).to_be_visible()
        assert_accessible(page)

        page.get_by_role("button", name="Roll back").click()
        expect(live).to_have_text(starter)
        assert candidate != starter
        expect(page.get_by_role("row", name="Run 1").locator(".badge")).to_have_text("Rolled back")
        page.get_by_role("link", name="Research").click()
        expect(page.get_by_label("contradicts a negative report")).to_be_checked()
        with page.expect_download() as download:
            page.get_by_role("link", name="QuPath").click()
        assert download.value.failure() is None
        assert_accessible(page)
