"""Real concurrent requests to a live server, on PostgreSQL."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from django.db import connection

from portal.accounts.tokens import issue_token
from portal.reports import signout
from portal.reports.models import Draw, FeedCounter
from tests.factories import png
from tests.portal.reports.bench import HSIL, LSIL, NILM

pytestmark = pytest.mark.usefixtures("postgres", "no_pdf")


@pytest.fixture
def call(live_server):
    """Prepares a request, which is sent by calling the result."""

    def prepare(user, method, path, **options):
        headers = {"Authorization": f"Bearer {issue_token(user, user)}"}
        url = f"{live_server.url}/api/v1/{path}"
        return lambda: requests.request(method, url, headers=headers, timeout=60, **options)

    return prepare


def step(call, user, case, name, findings):
    return call(
        user, "POST", f"cases/{case.pk}/{name}/", json={"revision": case.revision, "findings": findings}
    )


def together(*sends):
    start = threading.Barrier(len(sends))
    with ThreadPoolExecutor(len(sends)) as pool:
        return list(pool.map(lambda send: (start.wait(), send())[1], sends))


@pytest.fixture
def pause(monkeypatch):
    """Holds the first signature just before it commits, until `resume` is set."""
    reached, resume, original = threading.Event(), threading.Event(), signout.open_look_backs

    def held(report):
        if not reached.is_set():
            reached.set()
            assert resume.wait(60)
        original(report)

    monkeypatch.setattr(signout, "open_look_backs", held)
    yield reached, resume
    resume.set()


def wait_until_blocked(request):
    """Until the request waits for a lock, or has got through without one."""
    with connection.cursor() as cursor:
        while not request.done():
            cursor.execute(
                "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' "
                "AND datname = current_database()"
            )
            if cursor.fetchone():
                return
            time.sleep(0.02)


def test_of_two_signers_who_each_click_twice_one_wins(call, case, pathologist, second_pathologist):
    first, second = (
        step(call, pathologist, case, "sign", LSIL),
        step(call, second_pathologist, case, "sign", HSIL),
    )
    answers = together(first, first, second, second)
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]
    assert case.reports.get().result == ("LSIL" if answers[0].ok or answers[1].ok else "HSIL")


def test_a_double_click_draws_once(call, case, cytotech):
    release = step(call, cytotech, case, "release", NILM)
    assert sorted(answer.status_code for answer in together(release, release)) == [200, 409]
    assert Draw.objects.count() == 1


def test_an_image_that_arrives_during_the_signature_brings_the_case_back(
    call, case, pathologist, pause, monkeypatch
):
    monkeypatch.setattr("portal.intake.submitting.wake_worker", lambda image: None)
    fields = {"accession": case.accession, "patient_id": case.patient.identifier}
    upload = call(pathologist, "POST", "images/", data=fields, files={"file": png()})
    reached, resume = pause
    with ThreadPoolExecutor() as pool:
        signing = pool.submit(step(call, pathologist, case, "sign", NILM))
        assert reached.wait(60)
        arriving = pool.submit(upload)
        wait_until_blocked(arriving)
        resume.set()
    case.refresh_from_db()
    assert (signing.result().ok, arriving.result().ok, case.state) == (True, True, "attention")


@pytest.mark.parametrize("first_ever", [True, False])
def test_the_feed_misses_no_late_commit(call, make_case, pathologist, second_pathologist, pause, first_ever):
    if not first_ever:
        FeedCounter.objects.create(pk=1, last=7)
    slow, quick, (reached, resume) = make_case(), make_case(), pause
    feed = call(pathologist, "GET", "reports/feed/")  # Its token cannot be issued while she is signing.
    with ThreadPoolExecutor() as pool:
        pool.submit(step(call, pathologist, slow, "sign", HSIL))
        assert reached.wait(60)
        wait_until_blocked(pool.submit(step(call, second_pathologist, quick, "sign", NILM)))
        meanwhile = feed().json()
        resume.set()
    afterwards = call(pathologist, "GET", f"reports/feed/?after={meanwhile['cursor']}")().json()
    assert [one["case"] for one in meanwhile["results"] + afterwards["results"]] == [slow.pk, quick.pk]
