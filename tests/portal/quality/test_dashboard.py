import csv
import io
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.accounts.models import User
from portal.reports.models import Report
from tests.portal.reports.bench import (
    HSIL,
    LSIL,
    NILM,
    SCREENED,
    UNSATISFACTORY,
    client_of,
    fix_the_draw,
    take,
)

pytestmark = pytest.mark.usefixtures("no_pdf")


@pytest.fixture
def a_year(make_case, cytotech, rescreener, pathologist, monkeypatch):
    def received(days_ago=2, **fields):
        return make_case(received_at=timezone.now() - timedelta(days=days_ago), **fields)

    fix_the_draw(monkeypatch, drawn=False)
    take(cytotech, received(), "release")
    agreed, upgraded, amended, old = (
        received(high_risk=True),
        received(high_risk=True),
        received(),
        received(),
    )
    for case, findings in ((agreed, NILM), (upgraded, LSIL)):
        take(cytotech, case, "release")
        take(rescreener, case, "rescreen", findings)
    take(pathologist, upgraded, "sign", LSIL)
    take(pathologist, amended, "sign")
    take(pathologist, amended, "amend", HSIL, reason="Missed")
    take(pathologist, received(), "sign", SCREENED | {"squamous": "ASC-H", "glandular": "AIS"})
    take(pathologist, received(12), "sign", UNSATISFACTORY)
    take(pathologist, received(), "sign", UNSATISFACTORY | {"adequacy": "rejected"})
    take(pathologist, received(is_demo=True), "sign", HSIL)
    take(pathologist, old, "sign")
    Report.objects.filter(case=old).update(signed_at=timezone.now() - timedelta(days=366))
    take(pathologist, old, "amend", LSIL, reason="Looked back")
    received(0, priority="urgent")
    take(cytotech, received(8), "refer", HSIL)


def counts(rows):
    return {row["name"]: row["cases"] for row in rows if row["cases"]}


def test_the_years_figures(a_year, admin, cytotech):
    found = client_of(admin).get("/api/v1/dashboard/").json()
    assert counts(found["results"]) == {
        **{"NILM": 2, "LSIL": 1, "HSIL": 1, "Adenocarcinoma in situ": 1},
        **{"Unsatisfactory": 1, "Rejected": 1},
    }
    lab = found["lab"]
    assert (lab["cases"], lab["unsatisfactory_percent"], lab["asc_sil_ratio"]) == (7, 16.67, 0.5)
    assert (lab["negatives"], lab["rescreened"], lab["upgraded"]) == (3, 2, 1)
    assert (found["turnaround"]["median_days"], found["turnaround"]["p90_days"]) == (2, 6)
    assert (found["backlog"], found["urgent"]) == (2, 1)
    assert counts(found["backlog_by_age"]) == {"Under 1 day": 1, "Over 7 days": 1}
    readers = [
        (one["name"], one["cases"], one["agreement_percent"], one["upgraded"]) for one in found["readers"]
    ]
    assert readers == [("First Cytotechnologist", 3, 66.67, 1), ("First Pathologist", 5, 80, 0)]

    own = client_of(cytotech).get("/api/v1/dashboard/").json()["readers"]
    assert [one["name"] for one in own] == [cytotech.name]
    then = timezone.localtime() - timedelta(days=366)
    assert counts(client_of(admin).get("/api/v1/dashboard/", {"year": then.year}).json()["results"]) == {
        "LSIL": 1
    }


def test_the_page_and_its_csv(a_year, admin, cytotech, client_for):
    User.objects.filter(pk=cytotech.pk).update(name='=HYPERLINK("x")')
    client = client_for(admin)
    page = client.get("/dashboard/").text
    assert re.findall(r"figure=unsatisfactory&[^>]*>(?:1 \()?([\d.]+%)", page) == ["16.7%"] * 3
    rows = list(csv.reader(io.StringIO(client.get("/dashboard/figures.csv").content.decode("utf-8-sig"))))
    assert ["readers", '\'=HYPERLINK("x")', "cases", "3"] in [row[1:] for row in rows]
    said = {(table, measure) for _, table, _, measure, _ in rows}
    assert {("summary", name) for name in ("backlog", "urgent", "open_look_backs")} <= said
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]


def test_an_empty_lab_and_a_bad_year(admin, client_for):
    assert client_for(admin).get("/dashboard/").status_code == 200
    assert client_for(admin).get("/dashboard/?year=last").status_code == 400
