"""Steps that Chromium tests share."""

from tests.cast import PASSWORD
from tests.needs import CHECKOUT, need

AXE = CHECKOUT / "node_modules" / "axe-core" / "axe.min.js"


def log_in(page, url, username):
    page.goto("about:blank")  # A request of the last page could set a cookie after they are cleared.
    page.context.clear_cookies()
    page.goto(f"{url}/login/")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(lambda address: "/login/" not in address)


def assert_accessible(page):
    need(AXE.exists(), "axe-core: run `npm install`")
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = [
        (violation["id"], [node["html"] for node in violation["nodes"][:3]])
        for violation in found
        if violation["impact"] in ("serious", "critical")
    ]
    assert serious == [], f"{page.url}: {serious}"


def open_model_page(page):
    bar = page.get_by_role("navigation", name="Main")
    bar.get_by_text("Model", exact=True).click()
    bar.get_by_role("link", name="Training and validation").click()
