"""A large lab's Models page reads stored figures."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotations.analysis.versions import live_version
from portal.learning import overview, tasks
from portal.learning.models import StoredOverview
from tests.desk import blindfold, file_image
from tests.factories import confirm


@pytest.fixture
def confirm_a_cell(make_case, cytotech):
    def add(case=None):
        confirm(file_image(case or make_case(), ["HSIL"]).cells.get(), "HSIL", cytotech)

    return add


def cells_agreed(client):
    return sum(week["agreed"] for week in client.get("/api/v1/agreement/").json()["weeks"])


def test_a_large_lab_gets_the_same_figures_from_one_row_which_a_worker_renews(
    client_for, pathologist, confirm_a_cell, run_tasks, monkeypatch
):
    client = client_for(pathologist)
    confirm_a_cell()
    counted_now = vars(overview.overview(live_version(), pathologist))
    monkeypatch.setattr(overview, "SMALL_LAB", 0)
    stored = vars(overview.overview(live_version(), pathologist))
    assert stored["counted_at"] and stored | {"counted_at": None} == counted_now

    confirm_a_cell()
    with CaptureQueriesContext(connection) as queries:
        assert "were counted" in client.get("/models/").text
    assert not [query for query in queries if "annotations_cell" in query["sql"]]
    with run_tasks():
        tasks.sweep(at_start=False)
    assert cells_agreed(client) == 1

    StoredOverview.objects.update(asked_at=timezone.now() - overview.FRESH_FOR - timedelta(seconds=1))
    with run_tasks():
        tasks.sweep(at_start=False)
    assert cells_agreed(client) == 2


def test_stored_figures_hold_nothing_of_a_case_that_awaits_a_blind_read(
    client_for, pathologist, second_pathologist, case, confirm_a_cell, monkeypatch
):
    monkeypatch.setattr(overview, "SMALL_LAB", 0)
    confirm_a_cell()
    confirm_a_cell(case)
    blindfold(pathologist, case, second_pathologist)
    assert [cells_agreed(client_for(user)) for user in (second_pathologist, pathologist)] == [1, 1]
