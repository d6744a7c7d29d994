import itertools
import os
import shutil

import pytest
from django.db import connection
from playwright.sync_api import expect, sync_playwright
from rest_framework.test import APIClient

from portal.accounts.models import Device
from portal.accounts.roles import CONSOLE
from portal.accounts.tokens import issue_token
from portal.cases.models import Case
from portal.cases.patients import Patient
from tests.cast import make_user
from tests.needs import REAL_DATA, need
from tests.site import running_site


@pytest.fixture
def admin(db):
    return make_user("admin")


@pytest.fixture
def cytotech(db):
    return make_user("cytotech")


@pytest.fixture
def rescreener(db):
    return make_user("rescreener")


@pytest.fixture
def pathologist(db):
    return make_user("pathologist")


@pytest.fixture
def second_pathologist(db):
    return make_user("second_pathologist")


@pytest.fixture
def camera(db):
    return Device.objects.create(name="Bench camera")


@pytest.fixture
def lis(db):
    return Device.objects.create(name="LIS", scope=Device.Scope.LIS)


@pytest.fixture
def client_for(db):
    """A client for pages and the API: logged in as a user, carrying a device's token, or a stranger."""

    def make(actor=None):
        client = APIClient()
        if isinstance(actor, Device):
            client.credentials(HTTP_AUTHORIZATION=f"Bearer {issue_token(CONSOLE, actor)}")
        elif actor:
            client.force_login(actor)
        return client

    return make


@pytest.fixture
def make_case(db):
    """An ordered case with no images, for a new patient unless one is given."""
    numbers = itertools.count(1)

    def make(**fields):
        n = next(numbers)
        if "patient" not in fields:
            fields["patient"] = Patient.objects.create(identifier=f"T{n:04}", name=f"Test Patient {n}")
        return Case.objects.create(**{"accession": f"C-{n:04}", "patient_confirmed": True, **fields})

    return make


@pytest.fixture
def case(make_case):
    return make_case()


@pytest.fixture
def run_tasks(django_capture_on_commit_callbacks):
    """`with run_tasks():` plays the worker for the tasks sent inside. Without it, they stay queued."""
    return lambda: django_capture_on_commit_callbacks(execute=True)


@pytest.fixture
def postgres(transactional_db):
    """For races, which one writer at a time cannot have."""
    need(connection.vendor == "postgresql", "PostgreSQL: set DATABASE_URL")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for name in {"postgres", "browser"} & set(item.fixturenames):
            item.add_marker(name)


@pytest.fixture(scope="session")
def real_data():
    need((REAL_DATA / "cric").is_dir(), "the public data sets: set CYTODESK_TEST_DATA")
    return REAL_DATA


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A real `serve` process with real workers and the cast, shared by the whole session."""
    with running_site(tmp_path_factory.mktemp("site")) as running:
        running.add_cast()
        yield running


@pytest.fixture
def chromium_options():
    return []


@pytest.fixture
def browser(monkeypatch, chromium_options):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    need(chromium, "Chromium")
    # Playwright keeps an event loop on this thread, which Django mistakes for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    with sync_playwright() as playwright:
        chrome = playwright.chromium.launch(
            executable_path=chromium, args=chromium_options, chromium_sandbox=os.geteuid() != 0
        )
        yield chrome
        chrome.close()


@pytest.fixture
def page(browser):
    """A laptop's window. A script error or a breach of the content security policy fails the test."""
    page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
    page.set_default_timeout(60_000)
    expect.set_options(timeout=30_000)
    problems = []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    yield page
    assert problems == []


@pytest.fixture(autouse=True)
def _let_the_audit_trail_be_emptied(request):
    """After a test that commits, Django empties SQLite's tables with DELETE, which the trail refuses."""
    marker = request.node.get_closest_marker("django_db")
    commits = {"transactional_db", "live_server"} & set(request.fixturenames)
    if commits := commits or (marker and marker.kwargs.get("transaction")):
        request.getfixturevalue("transactional_db")  # First, so that a browser is closed before the emptying.
    yield
    if connection.vendor != "sqlite" or not commits:
        return
    with connection.cursor() as cursor:
        [(trigger,)] = cursor.execute("SELECT sql FROM sqlite_master WHERE name = 'audit_no_delete'")
        cursor.execute("DROP TRIGGER audit_no_delete")
        cursor.execute("DELETE FROM audit_event")
        cursor.execute(trigger)
