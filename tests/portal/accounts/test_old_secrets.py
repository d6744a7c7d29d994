"""A link or a token that has been superseded opens nothing."""

import pytest
from django.core.management import call_command
from django.test import Client
from playwright.sync_api import expect

from portal.accounts.models import Token, User
from portal.accounts.tokens import issue_token
from portal.audit.models import Event
from tests.browser import assert_accessible, log_in
from tests.cast import PASSWORD
from tests.portal.accounts.test_logins import NEW, secret_in, set_password
from tests.portal.accounts.test_tokens import status
from tests.portal.forms import fill, shown


@pytest.fixture
def link_by(client_for, admin, cytotech, capsys):
    def issue(door):
        if door == "page":
            return secret_in(client_for(admin).post(f"/users/{cytotech.pk}/reset-link/"))
        if door == "api":
            return client_for(admin).post(f"/api/v1/users/{cytotech.pk}/reset-link/").json()["url"]
        call_command("reset_link", "cytotech")
        return capsys.readouterr().out.strip()

    return issue


@pytest.mark.parametrize("door", ["page", "api", "command"])
def test_a_newer_link_ends_the_older_and_leaves_the_password_alone(link_by, door):
    older, newer = link_by("page"), link_by(door)

    assert User.objects.get(username="cytotech").check_password(PASSWORD)
    assert not set_password(older)
    assert set_password(newer)


def test_a_newer_link_ends_one_that_is_open_in_a_tab(link_by):
    tab = Client()
    form = tab.get(link_by("page"), follow=True).request["PATH_INFO"]
    link_by("api")
    assert "no longer works" in tab.post(form, {"new_password1": NEW, "new_password2": NEW}).text


@pytest.mark.parametrize("door", ["link", "own page", "command"])
def test_a_new_password_ends_that_person_s_tokens(
    door, link_by, client_for, cytotech, pathologist, monkeypatch
):
    hers, colleague_s = issue_token(cytotech, cytotech), issue_token(pathologist, pathologist)
    if door == "link":
        assert set_password(link_by("api"))
    elif door == "own page":
        client = client_for(cytotech)
        fill(client, "/password/", old_password=PASSWORD, new_password1=NEW, new_password2=NEW)
        assert "tokens have been revoked" in client.get("/tokens/").text
    else:
        monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
        call_command("changepassword", "cytotech")

    assert (status(hers), status(colleague_s)) == (401, 200)
    assert Event.objects.get(action="token.revoked").details["why"] == "a new password was set"
    assert status(issue_token(cytotech, cytotech)) == 200


def test_a_reactivated_camera_needs_its_new_token(client_for, admin, camera):
    client, old = client_for(admin), issue_token(admin, camera)
    client.patch(f"/api/v1/devices/{camera.pk}/", {"is_active": False}, format="json")
    while_away = client.post(f"/api/v1/devices/{camera.pk}/tokens/")

    back = fill(client, f"/devices/{camera.pk}/", is_active="on")

    assert (status(old), while_away.status_code, status(secret_in(back))) == (401, 400, 200)
    assert Event.objects.get(action="token.revoked").user == admin


def test_a_form_that_is_sent_twice_issues_one_token(client_for, admin, camera):
    client = client_for(admin)
    form = shown(client.get("/tokens/"))

    first, again = (secret_in(client.post("/tokens/", form)) for _ in range(2))

    assert first == again and Token.objects.count() == 1
    assert secret_in(fill(client, "/tokens/")) != first
    assert secret_in(client.post(f"/devices/{camera.pk}/tokens/", form)) != first
    client.post(f"/tokens/{Token.objects.last().pk}/revoke/")
    assert (client.post("/tokens/", form).status_code, status(first)) == (409, 401)


def test_reloading_a_secret_s_page_issues_no_other(page, live_server, admin, camera):
    log_in(page, live_server.url, "admin")
    for path, button in (
        ("/tokens/", "Issue a token"),
        (f"/devices/{camera.pk}/", "Issue a token"),
        ("/users/", "Reset link"),
    ):
        page.goto(live_server.url + path)
        page.get_by_role("button", name=button).click()
        secret = page.locator("#secret").inner_text()
        assert_accessible(page)
        page.reload()
        expect(page.locator("#secret")).to_have_count(0, timeout=2000)

    assert Token.objects.count() == 2
    assert set_password(secret)
