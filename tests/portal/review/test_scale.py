"""Correcting a scale, and taking the correction back."""

import pytest
from playwright.sync_api import expect

from annotations.models import Analysis
from diagnosis.results import Scale
from portal.intake import tasks
from tests.desk import file_image
from tests.factories import confirm
from tests.portal.review.screen import press


@pytest.fixture(autouse=True)
def no_worker(monkeypatch):
    monkeypatch.setattr(tasks.analyse_image, "delay", lambda analysis: None)


def scale_of(image):
    image.refresh_from_db()
    return image.microns_per_pixel, image.scale_from


def test_two_keys_do_not_turn_an_estimate_into_a_measurement(page, open_case, case):
    image = file_image(case, ["LSIL"], scale=Scale(0.25, "estimate"))
    open_case()
    press(page, "s", "Enter")
    expect(page.locator("#scale-dialog")).to_contain_text("0.25 µm per pixel, estimated")
    page.get_by_label("Microns per pixel").fill("0.4")
    assert (scale_of(image), Analysis.objects.count()) == ((0.25, "estimate"), 1)

    press(page, "Enter")
    expect(page.locator("#scale")).to_have_text("0.4 µm/px")
    press(page, "s", "Enter", "s")
    page.get_by_role("button", name="Withdraw this scale").click()
    expect(page.locator("#scale")).to_have_text("Scale unknown")
    assert (scale_of(image), Analysis.objects.count()) == ((None, ""), 3)


def test_settle_shows_a_corrected_scale(page, open_case, case, cytotech):
    confirm(file_image(case, ["LSIL"]).cells.get(), "unsure", cytotech)
    page.route("**/?wait=20", lambda route: None)
    open_case("/settle/")
    press(page, "s")
    page.get_by_label("Microns per pixel").fill("0.5")
    press(page, "Enter")
    expect(page.locator("#scale")).to_have_text("0.5 µm/px")
    assert page.locator(".tile img").get_attribute("src").endswith("scale=0.5")


@pytest.mark.parametrize("source", ["device", "file"])
def test_withdrawing_goes_back_one_source_at_a_time(client_for, cytotech, case, source):
    image = file_image(case, scale=Scale(1.0, source))
    found = []
    for scale in (0.3, None, None):
        client_for(cytotech).patch(f"/api/v1/images/{image.pk}/", {"microns_per_pixel": scale}, format="json")
        found.append(scale_of(image))
    assert found == [(0.3, "request"), (1.0, source), (None, "")]
