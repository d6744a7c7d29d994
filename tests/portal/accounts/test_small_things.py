"""The lab's time zone, a user with no role, namesakes, and a login that ends under an open page."""

from datetime import UTC, datetime

import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.utils import timezone
from playwright.sync_api import expect

from portal.accounts.links import first_account_path
from portal.accounts.models import Lab, User
from portal.cases.patients import Patient
from portal.celery import app
from tests.browser import log_in
from tests.cast import PASSWORD
from tests.portal.forms import fill
from tests.portal.reports.bench import NILM, take

FOUNDER = {"name": "Lab Founder", "username": "founder", "password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture(autouse=True)
def _leave_no_zone_behind():
    yield
    timezone.deactivate()


def test_the_first_start_asks_for_the_lab_and_its_zone_then_governs_everything(db, client, make_case):
    lab = {"lab_name": "Hill Lab", "lab_address": "1 Hill Road", "lab_time_zone": "Pacific/Kiritimati"}
    assert "zone.js" in client.get(first_account_path()).text  # which proposes the browser's zone
    assert "valid choice" in fill(client, first_account_path(), **FOUNDER, lab_time_zone="Mars/Base").text
    fill(client, first_account_path(), **FOUNDER, **lab)
    case = make_case(received_at=datetime(2024, 3, 4, 20, tzinfo=UTC))

    assert "5 Mar 2024" in client.get(case.patient.get_absolute_url()).text
    printed = take(User.objects.get(), case, "sign", NILM).content
    assert printed["received_at"] == "2024-03-05T10:00:00+14:00" and printed["signed_at"].endswith("+14:00")
    assert (printed["lab"]["name"], printed["lab"]["address"]) == ("Hill Lab", "1 Hill Road")

    timezone.deactivate()
    assert app.task(timezone.get_current_timezone_name, shared=False).delay().get() == "Pacific/Kiritimati"
    timezone.deactivate()
    call_command("reset_link", "founder")
    assert timezone.get_current_timezone_name() == "Pacific/Kiritimati"

    assert client.patch("/api/v1/lab/", {"time_zone": "../etc"}, "application/json").status_code == 400
    fill(client, "/lab/", time_zone="")
    assert "4 Mar 2024" in client.get(case.patient.get_absolute_url()).text and not Lab.current().time_zone


def test_a_user_with_no_role_is_told_so_and_can_log_out(client_for, cytotech):
    User.objects.update(is_cytotechnologist=False)
    client = client_for(cytotech)
    page = client.get("/").text.partition("<main")[2]
    assert "You have no role yet" in page and 'action="/logout/"' in page and "worklist" not in page
    assert client.post("/logout/").url == "/login/"


def test_namesakes_are_told_apart_in_pickers_and_not_on_reports(
    client_for, admin, pathologist, cytotech, case
):
    User.objects.create(username="other", name=pathologist.name, is_cytotechnologist=True)
    page = client_for(admin).get(f"/cases/{case.pk}/edit/").text
    assert all(
        f">{name}<" in page for name in (f"{pathologist} (other)", f"{pathologist} (pathologist)", cytotech)
    )
    assert take(pathologist, case, "sign", NILM).content["signed_by"] == pathologist.name


def test_a_login_that_ends_loses_nothing_typed(page, live_server, admin):
    log_in(page, live_server.url, "admin")
    page.goto(f"{live_server.url}/patients/new/")
    page.get_by_label("Patient ID").fill("Typed-1")
    Session.objects.all().delete()
    page.clock.set_fixed_time(datetime(2100, 1, 1))

    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("alert")).to_contain_text("Your login has ended")
    call = "import('/static/js/api.js').then((m) => m.api('GET', '/api/v1/cases/')).catch((e) => e.message)"
    assert page.evaluate(call).startswith("Your login has ended.")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Log in again").click()
    opened.value.get_by_label("Username").fill("admin")
    opened.value.get_by_label("Password").fill(PASSWORD)
    opened.value.keyboard.press("Enter")
    expect(opened.value.get_by_role("heading")).to_have_text("You are logged in again")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", name="Patient Typed-1")).to_be_visible()
    assert Patient.objects.count() == 1
