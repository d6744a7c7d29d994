"""A key press in Chromium, judged by frames and by changes to the page, never by a clock."""

from playwright.sync_api import expect

from annotations.analysis.findings import add_predictions, show
from annotations.models import Cell
from diagnosis.results import Scale
from tests.browser import assert_accessible, log_in
from tests.desk import file_image
from tests.factories import make_finding

BLANK = '<svg xmlns="http://www.w3.org/2000/svg"/>'
# Resolves in the first frame after the next key press, with what that frame is about to paint.
WATCH = """() => {
  const tile = document.querySelector(".tile[aria-selected=true]");
  window.nextFrame = new Promise((resolve) => addEventListener("keydown", () => {
    const changes = [];
    const observer = new MutationObserver((records) => changes.push(...records));
    observer.observe(document.body, { subtree: true, childList: true, attributes: true });
    requestAnimationFrame(() => resolve({
      label: tile.querySelector(".caption.confirmed")?.textContent ?? null,
      movedOn: tile.ariaSelected === "false" && document.activeElement.ariaSelected === "true",
      tilesTouched: new Set(changes.map(({ target }) => target.closest?.(".tile")).filter(Boolean)).size,
      changes: changes.length,
      markers: document.querySelectorAll("#markers .marker").length,
    }));
  }, { capture: true, once: true }));
}"""


def fill(case, count):
    """One cell in four is flagged. At this scale the image is 1.3 mm across, and the viewer shows little."""
    image = file_image(case, scale=Scale(2, "request"))
    cells = Cell.objects.bulk_create(Cell(image=image, x=n % 40 * 16, y=n // 40 * 16) for n in range(count))
    findings = {
        cell: make_finding(cell.x, cell.y, "NILM" if n % 4 else "HSIL", 0.03 if n % 4 else 0.28)
        for n, cell in enumerate(cells)
    }
    show(add_predictions(findings, image.analysis.model, 2, image.analysis))


def frame_after(page, key):
    page.evaluate(WATCH)
    page.keyboard.press(key)
    return page.evaluate("window.nextFrame")


def test_a_key_shows_its_result_in_the_next_frame_whatever_the_size(
    page, live_server, pathologist, make_case
):
    log_in(page, live_server.url, "pathologist")
    page.route("**/around/**", lambda route: route.fulfill(content_type="image/svg+xml", body=BLANK))
    held, asked, work = [], [], {}
    page.route("**/api/v1/reviews/**", lambda route: held.append(route))  # The server never answers.
    page.on("request", lambda request: "/cells/?" in request.url and asked.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    for count, unfoldings in ((120, 0), (1200, 4)):
        fill(case := make_case(), count)
        page.goto(f"{live_server.url}/cases/{case.pk}/review/")
        expect(page.locator("#markers .marker").first).to_be_attached()
        page.keyboard.press("m")
        expect(page.locator("#markers .marker.quiet").first).to_be_attached()
        for times in range(1, unfoldings + 1):
            page.locator(".gallery-row.high > button").click()
            expect(page.locator(".gallery-row.high .tile")).to_have_count(24 + 48 * times)
        page.locator(".tile").first.click()

        frames = [frame_after(page, key) for key in ("Enter", "3", "ArrowRight", "ArrowDown")]
        assert [frame["label"] for frame in frames] == ["HSIL", "LSIL", None, None]
        assert [(frame["movedOn"], frame["tilesTouched"]) for frame in frames] == [(True, 2)] * 4
        assert max(frame["markers"] for frame in frames) < 100
        work[count] = max(frame["changes"] for frame in frames)

    assert work[1200] <= 1.5 * work[120]
    assert 0 < len(asked) <= 4  # of the images' twelve squares
    expect(page.locator("#progress-folded")).to_have_text("84 more not shown")
    expect(page.locator("#opinions .why")).to_have_text("Weak: flagged so that few lesions are missed")

    page.keyboard.press("f")
    expect(page.locator("#fewer-markers")).to_be_visible()
    assert page.locator("#markers .marker").count() <= 251
    assert_accessible(page)
