"""Retakes docs/review.png from the drawn demo cases and the starter model: `python -m tests.screenshot`."""

import math
import os
import re
import shutil
import tempfile
from pathlib import Path

import django
from playwright.sync_api import expect, sync_playwright

from diagnosis.datasets.drawn import draw_field
from diagnosis.labels import BETHESDA
from tests.browser import log_in
from tests.needs import CHECKOUT
from tests.site import running_site


def open_case(page, site, accession):
    page.goto(site.url)
    expect(page.locator("[data-analysing]")).to_have_count(0, timeout=600_000)
    page.get_by_role("link", name=accession).click()
    page.wait_for_selector(".tile[aria-selected=true]")


def review(page, site, cells):
    """Label the first cells as what they were drawn to be, whatever the model made of them."""
    from portal.demo.cases import DRAWN  # only once Django is set up

    gallery = page.request.get(site.url + page.locator("#desk").get_attribute("data-gallery")).json()
    seeds = {image["id"]: int(re.search(r"\d+", image["name"])[0]) for image in gallery["images"]}
    plans = {field["seed"]: field for _, fields in DRAWN for field in fields}
    by_id = {str(cell["id"]): cell for row in gallery["rows"] for cell in row["cells"]}
    for _ in range(cells):
        cell = by_id[page.locator(".tile[aria-selected=true]").get_attribute("data-cell")]
        nuclei = draw_field(**plans[seeds[cell["image"]]]).nuclei
        *_, label = min((math.dist((x, y), (cell["x"], cell["y"])), label) for x, y, label in nuclei)
        page.keyboard.press(str(BETHESDA.index(label) + 1))
    expect(page.locator("#saving")).to_have_text("All saved", timeout=60_000)


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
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
            review(page, site, 4)
        open_case(page, site, "DEMO-DRAWN-1")
        review(page, site, 1)
        page.wait_for_selector("#similar img")
        page.wait_for_timeout(3000)  # for the viewer to come to rest
        page.screenshot(path=CHECKOUT / "docs" / "review.png")


if __name__ == "__main__":
    main()
