"""Retakes docs/review.png from the drawn demo cases and the starter model: `python -m tests.screenshot`."""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser import log_in
from tests.needs import CHECKOUT
from tests.site import running_site


def open_case(page, site, accession):
    page.goto(site.url)
    expect(page.locator("[data-analysing]")).to_have_count(0, timeout=600_000)
    page.get_by_role("link", name=accession).click()
    page.wait_for_selector(".tile[aria-selected=true]")


def confirm(page, cells):
    for _ in range(cells):
        page.keyboard.press("Enter")
    expect(page.locator("#saving")).to_have_text("All saved")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        running_site(Path(folder), embedded=True) as site,
        sync_playwright() as playwright,
    ):
        site.add_cast()
        site.run("demo")
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )
        page = chromium.new_page(viewport={"width": 1366, "height": 768})
        log_in(page, site.url, "pathologist")
        for other in ("DEMO-DRAWN-2", "DEMO-DRAWN-4"):  # so that there are similar cells to show
            open_case(page, site, other)
            confirm(page, 4)
        open_case(page, site, "DEMO-DRAWN-1")
        confirm(page, 3)
        page.wait_for_selector("#similar img")
        page.wait_for_timeout(3000)  # for the viewer to come to rest
        page.screenshot(path=CHECKOUT / "docs" / "review.png")


if __name__ == "__main__":
    main()
