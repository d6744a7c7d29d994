import re
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.urls import reverse
from django.utils import timezone

from annotations.learning.snapshots import learnable_cells, take_snapshot
from portal.accessioning.moving import slide_of
from portal.accounts.models import User
from portal.audit.models import Event
from portal.refusals import Refused
from portal.reports import rescreen
from portal.reports.models import Draw
from portal.reports.steps import open_steps
from portal.worklist.queues import queues_of
from portal.workload.limits import set_limits
from portal.workload.log import correct_log
from portal.workload.models import Limits, Screening, WorkDay
from tests.portal.reports.bench import HSIL, add_field, attempt, fix_the_draw, label, take

pytestmark = pytest.mark.usefixtures("no_pdf")


@pytest.fixture
def wait(monkeypatch):
    """Stops the clock at eight yesterday morning. Calling it moves the clock on."""
    now = [timezone.localtime().replace(hour=8, minute=0, second=0, microsecond=0) - timedelta(days=1)]
    monkeypatch.setattr(timezone, "now", lambda: now[-1])
    return lambda **time: now.append(now[-1] + timedelta(**time))


@pytest.fixture
def release(make_case, cytotech, wait):
    def one(minutes=0):
        wait(minutes=minutes)
        answer = attempt(cytotech, make_case(), "release").json()
        if answer.get("code") == "workload_limit":
            return "stop"
        return "warn" if " slides in " in answer["message"] else "fine"

    return one


def test_negatives_released_in_minutes_are_challenged_and_then_stopped(release, wait, cytotech, client_for):
    assert [release(minutes=0.05) for _ in range(27)] == ["fine"] * 13 + ["warn"] * 13 + ["stop"]
    client, today = client_for(cytotech), timezone.localdate()
    address = f"/quality/workload/{cytotech.pk}/"
    onward = reverse("after-signout", args=[Screening.objects.latest("id").case_id])
    assert "Slow down: you have screened 26 slides" in client.get(onward, follow=True).text
    assert "Too fast" in client.get("/quality/workload/", follow=True).text
    assert "more hours than the day has had" in client.post(address, {"day": today, "hours": 9}).text
    assert "measured 0.1, entered" in client.post(address, {"day": today, "hours": 3}, follow=True).text
    assert release() == "fine"
    assert Event.objects.filter(action="workload.corrected").count() == 1


def test_the_daily_limit_warns_stops_and_lifts(release, wait, make_case, cytotech, pathologist):
    set_limits(pathologist, cytotech, daily_limit=20)
    correct_log(cytotech, cytotech, timezone.localdate(), slides_elsewhere=16, hours_elsewhere=2)
    assert [release(minutes=6) for _ in range(5)] == ["fine", "warn", "warn", "warn", "stop"]
    take(cytotech, make_case(), "refer", HSIL)
    line = WorkDay.objects.get()
    assert (line.slides, round(line.hours, 2)) == (5, 0.48)
    assert release(minutes=23 * 60) == "stop"
    assert release(minutes=60) == "fine"


def test_what_counts_as_a_slide(make_case, cytotech, rescreener, pathologist, monkeypatch, wait):
    fix_the_draw(monkeypatch, drawn=True)
    two_slides, referred = make_case(), make_case()
    for name in "AB":
        slide_of(two_slides, name)
    take(cytotech, two_slides, "release")
    take(rescreener, two_slides, "rescreen")
    take(cytotech, referred, "refer", HSIL)
    take(pathologist, referred, "sign", HSIL)
    take(pathologist, make_case(), "sign")
    take(pathologist, make_case(is_demo=True), "sign")
    assert attempt(cytotech, make_case(), "release", HSIL).status_code == 400
    logged = dict(WorkDay.objects.values_list("reader", "slides"))
    assert logged == {cytotech.pk: 3, rescreener.pk: 2, pathologist.pk: 1}


def test_only_a_supervisor_sees_another_log_or_sets_limits(cytotech, rescreener, admin, client_for):
    address = f"/quality/workload/{cytotech.pk}/"
    assert client_for(rescreener).get(address).status_code == 403
    assert client_for(rescreener).post(address, {"day": "2024-01-01", "hours": 1}).status_code == 403
    assert Limits.of(cytotech).review_is_due
    form = {"daily_limit": 80, "hourly_limit": 10, "rescreen_percent": 25}
    assert client_for(admin).post(f"{address}limits/", form).status_code == 302
    assert (Limits.of(cytotech).daily_limit, Limits.of(cytotech).review_is_due) == (80, False)
    for wrong in ({"daily_limit": 101}, {"hourly_limit": 13}, {"rescreen_percent": 9}):
        with pytest.raises(ValidationError):
            set_limits(admin, cytotech, **wrong)
    with pytest.raises(Refused, match="must not sign or rescreen"):
        set_limits(admin, rescreener, trainee=True)


def test_each_reader_has_her_own_rescreen_rate(make_case, cytotech, pathologist, monkeypatch):
    monkeypatch.setattr(rescreen.secrets, "randbelow", lambda sides: sides - 1)

    def drawn(**limits):
        set_limits(pathologist, cytotech, **limits)
        cases = [make_case() for _ in range(4)]
        for case in cases:
            take(cytotech, case, "release")
        return Draw.objects.filter(case__in=cases, ground="random").count()

    assert [drawn(), drawn(rescreen_percent=50), drawn(trainee=True)] == [1, 2, 4]


def test_a_trainees_labels_never_train(case, cytotech, pathologist):
    before, alone, seconded, after = add_field(case, ["NILM"] * 4).cells.order_by("id")
    label(cytotech, before, "NILM")
    set_limits(pathologist, cytotech, trainee=True)
    label(cytotech, alone, "NILM")
    label(cytotech, seconded, "NILM")
    label(pathologist, seconded, "NILM")
    set_limits(pathologist, cytotech, trainee=False)
    label(cytotech, after, "NILM")
    assert set(learnable_cells()) == {before, seconded, after}
    # The cell that is left out must not be taken for background.
    frozen = set(take_snapshot().cells.values_list("cell", "complete"))
    assert frozen == {(cell.pk, False) for cell in (before, seconded, after)}


def test_a_pathologist_is_stopped_only_once_her_limits_are_set(make_case, pathologist, admin, wait):
    correct_log(pathologist, pathologist, timezone.localdate(), slides_elsewhere=100)
    assert "reached your limit" in attempt(pathologist, make_case(), "sign").json()["message"]
    set_limits(admin, pathologist)
    assert attempt(pathologist, make_case(), "sign").json()["code"] == "workload_limit"


@pytest.mark.parametrize("role", ["can_rescreen", "is_pathologist"])
def test_a_role_given_to_a_trainee_signs_and_rescreens_nothing(make_case, cytotech, rescreener, admin, role):
    set_limits(admin, cytotech, trainee=True)
    User.objects.filter(pk=cytotech.pk).update(**{role: True})
    cytotech.refresh_from_db()
    take(rescreener, held := make_case(high_risk=True), "release")
    assert (open_steps(cytotech, held), open_steps(cytotech, make_case())) == ([], ["release", "refer"])
    assert not {"rescreen", "sign"} & {queue.key for queue in queues_of(cytotech)}
    assert attempt(cytotech, held, "rescreen").status_code == 409
    assert attempt(cytotech, make_case(), "sign").status_code in (403, 409)
    with pytest.raises((Refused, PermissionDenied)):
        set_limits(cytotech, cytotech, trainee=False)


def test_a_stale_tab_keeps_a_first_limit(cytotech, admin, pathologist, client_for):
    client, address = client_for(admin), f"/quality/workload/{cytotech.pk}/limits/"
    shown = dict(re.findall(r'<input[^>]* name="([^"]+)" value="([^"]*)"', client.get(address).text))
    set_limits(pathologist, cytotech, daily_limit=55, trainee=True)
    assert client.post(address, shown | {"rescreen_percent": 20}).status_code == 302
    assert Limits.objects.values_list("daily_limit", "trainee", "rescreen_percent").get() == (55, True, 20)


def test_a_stop_says_why_and_until_when(release, make_case, cytotech, pathologist):
    set_limits(pathologist, cytotech, daily_limit=20)
    correct_log(cytotech, cytotech, timezone.localdate(), slides_elsewhere=19)
    release()
    said = attempt(cytotech, make_case(), "release").text
    for words in ("19 of them for other employers", "go on at 08:00", "Quality, Workload"):
        assert words in said


def test_a_held_negative_shows_as_waiting(make_case, cytotech, rescreener, admin, client_for):
    take(cytotech, held := make_case(high_risk=True), "release")
    client = client_for(admin)
    page = client.get("/quality/")
    tables = {table.title: table for table in page.context["tables"]}
    assert [cell.text for cell in dict(tables["Rescreens"].rows)[cytotech.name]] == ["0", "0", "0", "1"]
    assert len(tables["Turnaround, in days"].rows) == timezone.localdate().month
    for figure in (f"awaiting:{cytotech.pk}", f"screened:{cytotech.pk}"):
        listed = client.get("/quality/cases/", {"figure": figure})
        assert [(row["case"], row["calls"][0].result) for row in listed.context["rows"]] == [(held, "NILM")]
        assert "To rescreen" in listed.text
    links = client_for(rescreener).get("/look-backs/").context["navigation"]["main"]
    assert [link["text"] for link in links if link["current"]] == ["Quality"]
