"""Steps on the review screen."""

from playwright.sync_api import expect


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def captions(page):
    return page.locator(".tile:not(.whole) .caption")


def labels(image):
    return list(image.cells.filter(retired=False).order_by("id").values_list("label", flat=True))
