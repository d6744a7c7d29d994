from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone
from django.utils.module_loading import import_string

from portal.audit.models import Event
from portal.reports.second_opinions import ask
from tests.cast import PASSWORD
from tests.portal.accounts.test_logins import log_in
from tests.portal.reports.bench import HSIL, take


def rows(client, **query):
    return client.get("/api/v1/audit/", query).json()["results"][::-1]


def test_failed_logins_and_the_lockout_name_the_account(client_for, admin, cytotech):
    for _ in range(7):
        log_in("CytoTech", "wrong")

    found = rows(client_for(admin), actor="cytotech")

    assert [(row["action"], row["details"].get("why")) for row in found] == [
        *[("user.login_failed", "wrong password")] * 5,
        ("user.locked_out", None),
        *[("user.login_failed", "locked out")] * 2,
    ]
    assert {(row["target"], row["user"]) for row in found} == {("First Cytotechnologist (cytotech)", None)}


def test_a_password_in_the_name_box_is_kept_nowhere_and_locks_like_a_name(cytotech, caplog):
    assert [log_in("hunter2-secret", "cytotech") for _ in range(5)] == [200, 200, 200, 200, 429]

    assert "hunter2" not in str([*Event.objects.values(), *AccessAttempt.objects.values(), caplog.text])
    assert Event.objects.last().details["why"] == "no such account"
    assert log_in("cytotech") == 302


def test_each_way_that_a_login_ends_has_a_row(client_for, admin, cytotech, pathologist, rescreener):
    client_for(admin).post("/logout/")
    client_for(cytotech).post("/login/", {"username": "pathologist", "password": PASSWORD})
    idle = client_for(rescreener).session.session_key
    Session.objects.filter(pk=idle).update(expire_date=timezone.now() - timedelta(seconds=1))
    for name in settings.SWEEPS * 2:
        import_string(name)(False)

    assert [(row["target"], row["details"].get("why")) for row in rows(client_for(admin), action="out")] == [
        ("Lab Admin (admin)", None),
        ("First Cytotechnologist (cytotech)", "First Pathologist logged in in the same browser"),
        ("Senior Cytotechnologist (rescreener)", "idle"),
    ]


@pytest.mark.parametrize("lost", ["is_active", "is_cytotechnologist"])
def test_each_of_a_leaver_s_cases_and_awaited_opinions_has_a_row(
    lost, client_for, admin, cytotech, pathologist, make_case
):
    assigned, signed = make_case(assignee=cytotech), make_case(assignee=cytotech, state="signed")
    awaited, answered = make_case(), make_case()
    for case in (awaited, answered):
        ask(pathologist, case, cytotech.pk)
    take(cytotech, answered, "second-opinion", HSIL)
    client = client_for(admin)

    client.patch(f"/api/v1/users/{cytotech.pk}/", {lost: False}, format="json")

    def by_the_admin(case):
        return [(row["action"], row["details"]) for row in rows(client, search=case.accession, actor="admin")]

    why = f"{cytotech} {'was deactivated' if lost == 'is_active' else 'no longer reads cases'}"
    assert by_the_admin(assigned) == [("case.changed", {"assignee": f"{cytotech} → (empty)", "why": why})]
    assert by_the_admin(awaited) == [("second_opinion.withdrawn", {"reader": "cytotech", "why": why})]
    assert by_the_admin(signed) == by_the_admin(answered) == []
    assert list(cytotech.assigned_cases.all()) == [signed]
    assert (awaited.second_opinions.count(), answered.second_opinions.count()) == (0, 1)
