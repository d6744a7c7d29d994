"""The life of a run, and of the live model. Training is scripted here, and real in test_training."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotations.analysis.versions import live_version
from annotations.errors import Refused
from annotations.learning import runs
from annotations.learning.promotion import promote, roll_back
from annotations.learning.runs import cancel_run, execute_run, lost_runs, newly_confirmed, queue_run
from annotations.models import Promotion, TrainingRun
from tests.factories import confirm, make_cell, make_image, make_model

pytestmark = pytest.mark.django_db
LONG_AGO = timezone.now() - timedelta(hours=1)


@pytest.fixture(autouse=True)
def lab(db):
    make_model(live=True)
    confirm(make_cell(make_image()))


@pytest.fixture
def train(monkeypatch):
    def train(verdict="passed", meanwhile=lambda run, progress: None):
        def scripted(run, progress, public, effort):
            meanwhile(run, progress)
            comparison = {"verdict": verdict, "objections": ["It misses more."], "cautions": ["Too few."]}
            return make_model(f"candidate-{run.pk}"), comparison

        monkeypatch.setattr(runs, "train_candidate", scripted)
        run = queue_run("refit")
        execute_run(run.pk)
        return TrainingRun.objects.get(pk=run.pk)

    return train


def test_a_run_shows_its_progress_and_keeps_other_runs_and_workers_out(train):
    def meanwhile(run, progress):
        progress("Tuning", 0.4)
        execute_run(run.pk)
        assert TrainingRun.objects.values_list("status", "stage", "progress", "attempts").get() == (
            "running",
            "Tuning",
            0.4,
            1,
        )
        assert lost_runs(everything=True) == []
        with pytest.raises(Refused, match="already under way"):
            queue_run("full")

    assert (train(meanwhile=meanwhile).status, live_version().name) == ("done", "factory-model")


def test_a_cancelled_run_stops_at_its_next_step_and_leaves_no_candidate(train):
    steps = []

    def meanwhile(run, progress):
        cancel_run(run)
        progress("Tuning", 0.4)
        steps.append("went on")

    run = train(meanwhile=meanwhile)
    assert (run.status, run.candidate, steps) == ("cancelled", None, [])
    with pytest.raises(Refused, match="already ended"):
        cancel_run(run)


def test_a_run_that_fails_says_why_and_frees_the_queue(train):
    run = train(meanwhile=lambda run, progress: 1 / 0)
    assert (run.status, "division by zero" in run.reason) == ("failed", True)
    assert train().status == "done"


def test_a_run_whose_worker_died_is_resent_and_in_the_end_fails():
    run = queue_run("full")
    assert (lost_runs(), lost_runs(everything=True)) == ([], [run.pk])
    TrainingRun.objects.update(
        status="running", attempts=runs.MAX_ATTEMPTS, leased_until=LONG_AGO, created_at=LONG_AGO
    )
    assert lost_runs() == [run.pk]
    execute_run(run.pk)
    assert "worker stopped" in TrainingRun.objects.get(status="failed").reason


def test_only_cells_confirmed_since_the_last_finished_run_count_as_new(train):
    assert newly_confirmed().count() == 1
    train()
    confirm(make_cell(make_image()), "unsure")
    assert newly_confirmed().count() == 0


def test_no_reason_gets_a_blocked_candidate_through(train):
    with pytest.raises(Refused, match="misses more"):
        promote(train("blocked"), reader=1, reason="I like it.")


def test_too_little_evidence_needs_a_reason_which_is_recorded(train):
    run = train("needs_reason")
    with pytest.raises(Refused, match="Give a reason.*Too few"):
        promote(run, reader=1, reason="  ")
    promote(run, reader=1, reason="Checked by eye.")
    assert (live_version(), Promotion.objects.get().reason) == (run.candidate, "Checked by eye.")


def test_a_candidate_is_only_promoted_over_the_model_it_was_compared_with(train):
    first, second = train(), train()
    promote(second, reader=1)
    for run, cause in [(first, "no longer live"), (second, "already live")]:
        with pytest.raises(Refused, match=cause):
            promote(run, reader=1)


def test_rollback_goes_back_one_step_at_a_time_even_on_a_double_click(train):
    starter = live_version()
    first, second = (promote(train(), reader=1).model for _ in range(2))
    roll_back(second, reader=1)
    with pytest.raises(Refused, match="no longer live"):
        roll_back(second, reader=1)
    assert live_version() == first
    assert roll_back(first, reader=1).model == starter
    with pytest.raises(Refused, match="no earlier model"):
        roll_back(starter, reader=1)
