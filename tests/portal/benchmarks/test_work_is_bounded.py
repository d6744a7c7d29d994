"""Query counts and rows read, which stand in for time. `benchmark pages` measures the time itself."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotations.review import gallery
from portal.accounts import idle
from portal.accounts.models import User
from portal.benchmarks.pages import past, seeding
from portal.benchmarks.pages.filling import run
from portal.benchmarks.visits import visits
from portal.reports import concerns
from tests.desk import file_image
from tests.factories import confirm
from tests.needs import need


class Browser:
    """A Visitor that needs no server."""

    def __init__(self, client):
        self.client = client

    def ask(self, method, path, json=None):
        answer = getattr(self.client, method.lower())(path, *([json, "json"] if json else []))
        assert answer.status_code == 200, (path, answer.content)
        return answer

    def api(self, method, path, **body):
        return self.ask(method, f"/api/v1/{path}", body).json()


QUERIES = {
    ("worklist", "open"): 21,
    ("worklist", "signed, result=HSIL"): 17,
    ("search", "accession"): 17,
    ("search", "cases"): 17,
    ("search", "patients"): 7,
    ("open_case", "slide"): 87,
    ("other", "label and undo"): 72,
    ("other", "check a negative report"): 84,
}


@pytest.mark.parametrize("size", [1, 4])
def test_query_counts_are_pinned(size, client_for, pathologist, cytotech, admin, make_case, monkeypatch):
    monkeypatch.setattr(idle, "SECONDS_BETWEEN_WRITES", float("inf"))
    for _ in range(size):
        case = make_case(assignee=cytotech)
        file_image(make_case(state="signed"), ["HSIL"])
    for _ in range(size):
        confirm(file_image(case, ["HSIL", "NILM", "LSIL"]).cells.first(), reader=cytotech)
    lab = dict.fromkeys(("accession", "name", "patient_id"), "0001") | {"assignee": cytotech.pk, "year": 2000}
    browsers = (Browser(client_for(user)) for user in (pathologist, admin))
    plan, counts = visits(*browsers, lab | {"slide": case.pk, "fields": case.pk}), {}
    for group, name in QUERIES:
        plan[group][name]()
        with CaptureQueriesContext(connection) as queries:
            plan[group][name]()
        counts[group, name] = len(queries)

    assert counts == QUERIES


def rows_read():
    """From the table of cells or its indexes, so far in this transaction."""
    [(rows,)] = run(
        "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname LIKE '%cell%'"
    )
    return rows


@pytest.mark.postgres
def test_no_visit_to_a_slide_reads_all_of_its_cells(client_for, monkeypatch):
    need(connection.vendor == "postgresql", "PostgreSQL: set DATABASE_URL")
    monkeypatch.setattr(gallery, "COUNTED", 50)
    monkeypatch.setattr(concerns, "COUNTED", 50)
    monkeypatch.setattr(seeding, "CELLS_A_FIELD", 6000)
    lab = seeding.prepare(cases=200, cells=6000)
    plan = visits(*(Browser(client_for(User.objects.get(pk=pk))) for pk in (past.READER, past.ADMIN)), lab)
    read = {}
    for group, name in (
        ("open_case", "slide"),
        ("other", "label and undo"),
        ("other", "check a negative report"),
    ):
        before = rows_read()
        plan[group][name]()
        read[name] = rows_read() - before

    assert 0 < min(read.values()) <= max(read.values()) < 3000, read
