"""OpenID Connect, against a real provider in a process of its own."""

import html
import json
import re
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from django.test import Client
from playwright.sync_api import expect

from portal.accounts.links import issue_password_link
from portal.accounts.models import Identity, LoginRules, User
from portal.accounts.roles import CONSOLE
from portal.audit.models import Event
from tests import oidc_provider
from tests.browser import assert_accessible
from tests.cast import PASSWORD
from tests.operations.servers import Server, free_ports
from tests.portal.accounts.codes import code_from, is_in, next_code, set_up
from tests.portal.forms import fill

CALLBACK = "/login/hospital/callback/"
PATHOLOGY, SCREENING, ADMINS = "CN=Pathology,OU=Lab", "screening", "lab-admins"


class Provider(Server):
    not_ready = (requests.ConnectionError,)

    def prepare(self):
        [port] = free_ports(1)
        self.issuer = f"http://127.0.0.1:{port}/o"
        # A provider takes any port with a loopback address (RFC 8252), which suits the live server.
        callbacks = [f"http://{host}{CALLBACK}" for host in ("testserver", "127.0.0.1")]
        return [sys.executable, "-P", oidc_provider.__file__, self.folder, str(port), *callbacks]

    def answers(self):
        return requests.get(f"{self.issuer}/.well-known/openid-configuration", timeout=60).ok

    def knows(self, who, in_the_id_token=None, **claims):
        claims = {"preferred_username": "jdoe", "name": "Jane Doe", "groups": [PATHOLOGY], **claims}
        person = {"claims": claims, "in_the_id_token": in_the_id_token or {}}
        (self.folder / "people.json").write_text(json.dumps({who: person}))

    def visit(self, url, who="1001", **claims):
        """Log in there as a browser would. Gives the address that it sends the browser back to."""
        self.knows(who, **claims)
        with requests.Session() as browser:
            while CALLBACK not in urlsplit(url).path:
                method = "POST" if "/sign-in/" in url else "GET"
                answer = browser.request(method, url, data={"who": who}, allow_redirects=False, timeout=60)
                assert answer.is_redirect, answer.text
                url = answer.next.url
        return url


@pytest.fixture(scope="module")
def running():
    with Provider() as provider:
        yield provider


@pytest.fixture
def hospital(running, settings, admin):
    settings.OIDC_ISSUER = running.issuer
    settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = (
        oidc_provider.CLIENT_ID,
        oidc_provider.CLIENT_SECRET,
    )
    LoginRules.objects.create(
        pk=1,
        pathologist_groups=f"other\r\n {PATHOLOGY}",
        cytotechnologist_groups=SCREENING,
        admin_groups=ADMINS,
    )
    return running


def come_in(hospital, who="1001", next="/", **claims):
    client = Client()
    client.answer = client.get(
        hospital.visit(client.get("/login/hospital/", {"next": next}).url, who, **claims)
    )
    return client


def link(hospital, client, **claims):
    page = fill(client, "/password/hospital/", password=PASSWORD)
    return client.get(hospital.visit(html.unescape(re.search(r'href="(http[^"]+)', page.text)[1]), **claims))


def test_local_accounts_are_the_default_and_load_no_oidc_library(db, client):
    assert "hospital" not in client.get("/login/").text
    assert "no hospital login" in client.get("/login/hospital/").text
    script = "import django, sys; django.setup(); import portal.oidc.urls; sys.exit('authlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_groups_give_roles_at_every_login(hospital, make_case):
    first = come_in(hospital, next="/dashboard/")
    user = User.objects.get(username="jdoe")
    assert (first.answer.url, user.name, user.roles) == ("/dashboard/", "Jane Doe", {"pathologist"})
    assert is_in(first) and not user.has_usable_password()
    case = make_case(assignee=user)

    assert is_in(come_in(hospital, preferred_username="renamed", groups=[SCREENING, ADMINS]))
    assert User.objects.get(pk=user.pk).roles == {"cytotechnologist", "admin"} and User.objects.count() == 2

    refused = come_in(hospital, groups=["canteen"])
    case.refresh_from_db()
    assert "none of your groups" in refused.answer.text and not is_in(refused)
    assert first.get("/patients/").status_code == 403 and case.assignee is None
    assert Event.objects.filter(action="user.changed", actor="the hospital's login").count() == 2


@pytest.mark.parametrize(
    ("claim", "given"),
    [
        ("groups", {"groups": PATHOLOGY}),
        ("groups", {"in_the_id_token": {"groups": None}}),  # so that only the user information has them
        ("realm_access.roles", {"groups": [], "realm_access": {"roles": [PATHOLOGY]}}),
    ],
)
def test_groups_are_found_where_providers_put_them(hospital, settings, claim, given):
    settings.OIDC_GROUPS_CLAIM = claim
    assert is_in(come_in(hospital, **given))


def test_a_stranger_and_a_leaver_stay_out_and_an_admin_sets_only_roles_that_have_no_group(
    hospital, admin, client_for
):
    assert not is_in(come_in(hospital, groups=[])) and User.objects.count() == 1
    client = come_in(hospital)
    url, manager = f"/api/v1/users/{Identity.objects.get().user_id}/", client_for(admin)

    assert manager.patch(url, {"is_admin": True}).status_code == 409
    assert manager.patch(url, {"can_rescreen": True}).status_code == 200
    manager.patch(url, {"is_active": False})

    assert not is_in(client) and "deactivated" in come_in(hospital).answer.text


def test_a_name_or_an_address_takes_over_no_account(hospital, admin):
    for claims in ({"preferred_username": "ADMIN"}, {"preferred_username": None, "email": "admin"}):
        client = come_in(hospital, groups=[ADMINS], email_verified=True, **claims)
        assert "already has an account called" in client.answer.text and not is_in(client)
    assert not Identity.objects.exists()

    come_in(hospital, "1001")
    come_in(hospital, "1002", name="Jane\nDoe")  # The hospital has given her username to someone new.
    assert [str(user) for user in User.objects.readers()] == ["Jane Doe (jdoe)", "Jane Doe (jdoe-2)"]


def test_a_person_links_her_own_account_and_a_reset_link_makes_it_local_again(
    hospital, client_for, pathologist
):
    client = client_for(pathologist)
    assert "not your password" in fill(client, "/password/hospital/", password="wrong").text
    assert "none of your groups" in link(hospital, client, groups=[]).text and is_in(client)

    assert link(hospital, client).url == "/" and is_in(client)

    assert Identity.objects.get().user == pathologist and User.objects.count() == 2
    assert Client().post("/login/", {"username": "pathologist", "password": PASSWORD}).status_code == 200
    assert is_in(come_in(hospital)) and "changed there" in client.get("/password/").text

    url = client.get(issue_password_link(CONSOLE, pathologist)).url
    client.post(url, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert is_in(client) and not Identity.objects.exists()


def test_the_only_admin_is_neither_lost_nor_let_in_against_the_groups(hospital, client_for, admin):
    client = client_for(admin)
    assert "only admin" in link(hospital, client).text and not Identity.objects.exists()
    link(hospital, client, groups=[ADMINS])

    later = come_in(hospital)

    assert "only admin" in later.answer.text and not is_in(later) and User.objects.get().is_admin


def test_a_required_code_is_asked_for_unless_an_admin_leaves_it_to_the_hospital(hospital, client_for, admin):
    rules = client_for(admin)
    fill(rules, "/login-rules/", pathologists_need_code="on", hospital_is_enough="on")
    assert is_in(trusted := come_in(hospital))

    fill(rules, "/login-rules/", hospital_is_enough=False)

    assert not is_in(trusted) and not is_in(client := come_in(hospital))
    set_up(client)
    assert is_in(client) and not is_in(client := come_in(hospital))
    client.post("/login/code/", {"code": next_code(Identity.objects.get().user)})
    assert is_in(client)


@pytest.mark.parametrize(
    "wrong", [{"aud": "another client"}, {"iss": "http://127.0.0.1/another"}, {"nonce": "stale"}, {"exp": 1}]
)
def test_an_id_token_that_is_not_for_this_login_is_refused(hospital, wrong):
    client = come_in(hospital, in_the_id_token=wrong)
    assert "cannot be trusted" in client.answer.text and not is_in(client) and User.objects.count() == 1


def test_an_answer_works_once_and_only_in_the_browser_that_asked(hospital):
    client, other = Client(), Client()
    asked = [client.get("/login/hospital/", {"next": to}).url for to in ("//127.0.0.1:1/", "/dashboard/")]
    assert {"code_challenge", "nonce", "state", "prompt"} <= parse_qs(urlsplit(asked[0]).query).keys()
    answer = hospital.visit(asked[0])

    assert other.get(answer).status_code == 400 and not is_in(other)
    assert client.get(answer).url == "/"
    assert client.get(answer).status_code == 400
    assert client.get(hospital.visit(asked[1])).url == "/dashboard/"


def test_a_provider_that_is_down_or_set_up_wrongly_leaves_local_logins_working(hospital, settings, client):
    settings.OIDC_CLIENT_SECRET = "mistyped"
    assert not is_in(come_in(hospital))
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_ports(1)[0]}"
    assert "cannot be reached" in client.get("/login/hospital/").text
    settings.OIDC_CLIENT_ID = ""
    assert "not set up" in client.get("/login/hospital/").text
    assert client.post("/login/", {"username": "admin", "password": PASSWORD}).url == "/"


def test_a_browser_goes_to_the_hospital_and_back_and_sets_up_its_code(live_server, page, hospital):
    LoginRules.objects.update(pathologists_need_code=True)
    hospital.knows("1001")

    def as_far_as_the_code():
        page.goto(live_server.url.replace("localhost", "127.0.0.1") + "/patients/")
        assert_accessible(page)
        page.get_by_role("link", name="Use the hospital’s login").click()
        page.get_by_label("Hospital username").fill("1001")  # Each time, though it has a login there.
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/login/code/")
        assert_accessible(page)

    as_far_as_the_code()
    page.get_by_label("Code", exact=True).fill(code_from(page.locator("#key").inner_text()))
    page.keyboard.press("Enter")
    recovery_code = page.locator("#secret").inner_text().split()[0]
    assert_accessible(page)
    page.get_by_role("link", name="I have kept them").click()
    expect(page.get_by_role("heading", name="Patients", exact=True)).to_be_visible()

    page.context.clear_cookies(name="sessionid")
    as_far_as_the_code()
    page.get_by_label("Code", exact=True).fill(recovery_code)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Recovery codes left: 9")).to_be_visible()
