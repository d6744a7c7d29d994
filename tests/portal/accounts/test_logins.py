import re
import time
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from portal.accounts.links import first_account_path
from portal.accounts.models import User
from portal.accounts.tokens import issue_token
from portal.audit.models import Event
from tests.cast import PASSWORD
from tests.portal.forms import fill

NEW = "quite another password"


def log_in(username, password=PASSWORD):
    return Client().post("/login/", {"username": username, "password": password}).status_code


def secret_in(response):
    return re.search(r'id="secret">([^<]+)', response.text)[1]


def set_password(link):
    client = Client()
    page = client.get(link, follow=True)
    if "no longer works" in page.text:
        return False
    return client.post(page.request["PATH_INFO"], {"new_password1": NEW, "new_password2": NEW}).url == "/"


def test_the_first_account_link_works_once(db, client):
    link = first_account_path()
    fields = {"name": "Lab Founder", "username": "founder", "password1": NEW, "password2": NEW}
    assert client.post("/setup/guess/", fields).status_code == 404
    assert (
        "too common" in fill(client, link, **fields | {"password1": "password", "password2": "password"}).text
    )

    fill(client, link, **fields)

    assert User.objects.get().roles == {"admin", "pathologist"}
    assert client.get("/users/").status_code == 200
    assert Client().post(link, fields | {"username": "second"}).status_code == 404
    assert first_account_path() is None


def test_a_new_user_chooses_a_password_through_a_link_that_works_once(client_for, admin):
    link = secret_in(
        fill(client_for(admin), "/users/new/", name="New Reader", username="new", is_cytotechnologist="on")
    )

    assert log_in("new", "") == 200
    assert set_password(link)
    assert log_in("NEW", NEW) == 302
    assert not set_password(link)


def test_logins_are_rate_limited_until_an_admin_s_reset_link_is_used(client_for, admin, cytotech):
    spellings = ["cytotech", "Cytotech", "CYTOTECH", "cytotech ", "cytoTech"]
    assert [log_in(name, "wrong") for name in spellings] == [200, 200, 200, 200, 429]
    assert log_in("cytotech") == 429
    assert log_in("admin") == 302
    assert Event.objects.filter(action="user.login_failed").count() >= 5

    assert set_password(client_for(admin).post(f"/api/v1/users/{cytotech.pk}/reset-link/").json()["url"])
    assert log_in("cytotech", NEW) == 302


def test_the_only_admin_gets_a_reset_link_from_the_command_line(admin, capsys):
    call_command("reset_link", "admin")
    assert set_password(capsys.readouterr().out.strip())


@pytest.mark.parametrize(("headers", "extended"), [({}, True), ({"X-Background": "1"}, False)])
def test_only_what_a_person_does_keeps_a_login_alive(client_for, cytotech, headers, extended):
    client = client_for(cytotech)
    session = client.session
    session["active_at"] = time.time() - 29 * 60
    session.save()
    soon = timezone.now() + timedelta(minutes=1)
    Session.objects.update(expire_date=soon)

    client.get("/api/v1/cases/", headers=headers)

    assert (Session.objects.get().expire_date > soon + timedelta(minutes=28)) is extended


def test_an_idle_login_expires(client_for, cytotech):
    client = client_for(cytotech)
    assert Session.objects.get().expire_date <= timezone.now() + timedelta(minutes=30)
    Session.objects.update(expire_date=timezone.now())
    assert client.get("/patients/").url == "/login/?next=/patients/"


def test_a_user_who_leaves_is_shut_out_and_their_record_stays(client_for, admin, cytotech, make_case):
    case, browser = make_case(assignee=cytotech), client_for(cytotech)
    script = Client(headers={"Authorization": f"Bearer {issue_token(cytotech, cytotech)}"})
    assert browser.get(case.get_absolute_url()).status_code == script.get("/api/v1/cases/").status_code == 200

    fill(client_for(admin), f"/users/{cytotech.pk}/", is_active=False)

    assert (browser.get("/patients/").status_code, script.get("/api/v1/cases/").status_code) == (302, 401)
    assert log_in("cytotech") == 200
    assert Event.objects.get(action="case.viewed").user == cytotech
    case.refresh_from_db()
    assert case.assignee is None
    assert client_for(admin).post(f"/api/v1/users/{cytotech.pk}/reset-link/").status_code == 400


@pytest.mark.parametrize("field", ["is_admin", "is_active"])
def test_the_last_admin_stays(client_for, admin, field):
    response = client_for(admin).patch(f"/api/v1/users/{admin.pk}/", {field: False}, format="json")
    assert response.status_code == 409
    assert User.objects.get().has_role("admin")


def test_a_username_is_taken_in_any_letter_case(client_for, admin):
    assert client_for(admin).post("/api/v1/users/", {"username": "ADMIN", "name": "Twin"}).status_code == 400


def test_a_login_cannot_write_without_its_csrf_token(admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin)
    assert client.post("/api/v1/patients/", {"patient_id": "1"}).status_code == 403
    assert client.post("/lab/", {"name": "Forged"}).status_code == 403


@pytest.mark.parametrize(
    ("proxies", "forwarded", "audited"),
    [
        (0, "192.0.2.7", "127.0.0.1"),
        (1, "192.0.2.7", "192.0.2.7"),
        (1, "198.51.100.1, 2001:db8::7", "2001:db8::7"),
        (2, "198.51.100.1, 192.0.2.7, 192.0.2.200", "192.0.2.7"),
        (2, "192.0.2.7", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "not an address", "127.0.0.1"),
    ],
)
def test_a_failed_login_is_audited_with_the_address_that_the_proxy_saw(
    db, settings, proxies, forwarded, audited
):
    settings.PROXIES = proxies
    Client().post("/login/", {"username": "a", "password": "b"}, headers={"X-Forwarded-For": forwarded})
    assert Event.objects.get(action="user.login_failed").details["address"] == audited


def test_a_forwarded_address_does_not_escape_the_lockout(pathologist, settings):
    settings.PROXIES = 1
    for number, password in enumerate(["wrong"] * 5 + [PASSWORD]):
        fields = {"username": pathologist.username, "password": password}
        answer = Client().post("/login/", fields, headers={"X-Forwarded-For": f"192.0.2.{number}"})
    assert answer.status_code == 429
