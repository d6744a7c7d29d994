"""No way in goes round a second factor."""

import re
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from portal.accounts import admitting
from portal.accounts.links import issue_password_link
from portal.accounts.models import SecondFactor
from portal.accounts.tokens import issue_token
from portal.audit.models import Event
from tests.cast import PASSWORD
from tests.needs import CHECKOUT
from tests.portal.accounts.codes import code_from, is_in, next_code, set_up
from tests.portal.forms import fill

NEW = "quite another password"


def with_password(username="pathologist", **more):
    client = Client()
    assert client.post("/login/", {"username": username, "password": PASSWORD, **more}).status_code == 302
    return client


def give(client, code):
    return client.post("/login/code/", {"code": code})


@pytest.fixture
def recovery_codes(pathologist):
    return set_up(with_password(), "/second-factor/", password=PASSWORD)


@pytest.fixture
def required(client_for, admin):
    fill(client_for(admin), "/login-rules/", pathologists_need_code="on")


def test_setting_up_takes_the_password_and_a_right_code_and_ends_other_logins(pathologist):
    here, elsewhere = with_password(), with_password()
    key = re.search(r'id="key">([^<]+)', here.get("/second-factor/").text)[1]
    assert "not your password" in fill(here, "/second-factor/", code=code_from(key), password="x").text
    assert "not right" in fill(here, "/second-factor/", code=code_from(key, 5), password=PASSWORD).text
    assert not SecondFactor.objects.exists()

    codes = set_up(here, "/second-factor/", password=PASSWORD)

    assert len(set(codes)) == 10 and is_in(here) and not is_in(elsewhere)
    stored = str([*SecondFactor.objects.values(), *Event.objects.values()])
    assert not any(code in stored or code.replace("-", "") in stored for code in codes)


def test_a_password_alone_opens_nothing_and_a_code_works_once(pathologist, recovery_codes):
    client, code = with_password(next="/dashboard/"), next_code(pathologist)
    assert not is_in(client) and client.post("/tokens/").url.startswith("/login/")

    assert give(client, f" {code[:3]} {code[3:]}").url == "/dashboard/" and is_in(client)

    assert "has been used" in give(again := with_password(), code).text and not is_in(again)
    assert give(Client(), next_code(pathologist)).url == "/login/"
    assert Event.objects.filter(action="user.logged_in").first().details == {"by": "password and code"}


def test_a_recovery_code_works_once_and_new_ones_end_the_old(pathologist, recovery_codes):
    client = with_password()
    give(client, recovery_codes[0].upper())
    assert "Recovery codes left: 9" in client.get("/patients/").text
    assert give(with_password(), recovery_codes[0]).status_code == 200

    new = re.search(r'id="secret">(\S+)', fill(client, "/second-factor/", code=recovery_codes[1]).text)[1]

    assert [give(with_password(), code).status_code for code in (recovery_codes[2], new)] == [200, 302]


def test_wrong_codes_lock_for_longer_each_time_however_often_the_password_is_given(
    pathologist, recovery_codes
):
    for minutes in (15, 30):
        answers = [give(with_password(), wrong).text for wrong in ("000", "abc", "١٢٣٤٥٦", "1" * 40, "é")]
        assert "not right" in answers[3] and f"in {minutes} min" in answers[4]
        assert "Too many" in give(with_password(), next_code(pathologist)).text
        SecondFactor.objects.update(locked_until=timezone.now() - timedelta(seconds=1))
    assert give(with_password(), next_code(pathologist)).status_code == 302
    assert Event.objects.filter(action="user.locked_out").count() == 2


def test_the_wait_for_a_code_ends_with_time_or_a_new_password(pathologist, recovery_codes, monkeypatch):
    before = with_password()
    pathologist.refresh_from_db()
    pathologist.set_password(PASSWORD)
    pathologist.save()
    monkeypatch.setattr(admitting, "SECONDS_FOR_THE_CODE", -1)
    for client in (before, with_password()):
        assert give(client, next_code(pathologist)).url == "/login/" and not is_in(client)


@pytest.mark.parametrize("has_one", [True, False])
def test_a_reset_link_does_not_stand_in_for_the_code(request, admin, pathologist, has_one):
    request.getfixturevalue("recovery_codes" if has_one else "required")
    client = Client()
    url = client.get(issue_password_link(admin, pathologist)).url

    assert client.post(url, {"new_password1": NEW, "new_password2": NEW}).url == "/login/code/"

    assert not is_in(client)
    give(client, next_code(pathologist)) if has_one else set_up(client)
    assert is_in(client)


@pytest.mark.parametrize("how", ["rule", "role"])
def test_what_was_got_without_a_code_ends_once_one_is_required(client_for, admin, cytotech, rescreener, how):
    browser, bystander, manager = with_password("cytotech"), with_password("admin"), client_for(admin)
    script = Client(headers={"Authorization": f"Bearer {issue_token(cytotech, cytotech)}"})
    manager.patch("/api/v1/login-rules/", {"pathologists_need_code": True})
    assert is_in(browser) and script.get("/api/v1/cases/").status_code == 200

    if how == "rule":
        manager.patch("/api/v1/login-rules/", {"cytotechnologists_need_code": True})
    else:
        manager.patch(f"/api/v1/users/{cytotech.pk}/", {"is_pathologist": True})

    assert not is_in(browser) and script.get("/api/v1/cases/").status_code == 401 and is_in(bystander)
    assert not is_in(browser := with_password("cytotech"))
    assert "This lab requires one" in browser.get("/login/code/").text
    set_up(browser)
    assert is_in(browser)


def test_a_second_tab_cannot_replace_the_factor_that_the_first_set_up(pathologist, required):
    first, second = with_password(), with_password()
    key = re.search(r'id="key">([^<]+)', second.get("/login/code/").text)[1]
    set_up(first)
    assert give(second, code_from(key)).url == "/login/" and not is_in(second)


@pytest.mark.parametrize("is_required", [True, False])
def test_removing_takes_a_code_and_a_required_one_must_be_replaced(request, recovery_codes, is_required):
    if is_required:
        request.getfixturevalue("required")
    give(client := with_password(), recovery_codes[0])
    assert "not right" in fill(client, "/second-factor/", code="1", remove="").text

    fill(client, "/second-factor/", code=recovery_codes[1], remove="")

    assert not SecondFactor.objects.exists()
    assert is_in(client) == is_in(with_password()) == (not is_required)


def test_a_lost_phone_is_reset_by_another_admin_or_on_the_server(
    client_for, admin, pathologist, recovery_codes
):
    give(hers := with_password(), recovery_codes[0])
    set_up(manager := with_password("admin"), "/second-factor/", password=PASSWORD)

    assert manager.post(f"/users/{admin.pk}/reset-second-factor/").status_code == 400
    assert manager.post(f"/api/v1/users/{pathologist.pk}/reset-second-factor/").status_code == 204
    assert not is_in(hers) and is_in(with_password())

    call_command("reset_link", "admin")
    assert SecondFactor.objects.exists()
    call_command("reset_link", "admin", "--second-factor")
    assert not SecondFactor.objects.exists()


def test_logins_begin_in_one_place():
    source = {path.name: path.read_text() for path in (CHECKOUT / "portal").rglob("*.py")}
    begins = re.compile(r"(?<![\w.])login\(|auth\.login\(|post_reset_login")
    assert [name for name, text in source.items() if begins.search(text)] == ["admitting.py"]
