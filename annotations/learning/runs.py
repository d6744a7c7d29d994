"""A training run's life: queued, claimed under a lease, and then done, failed or cancelled."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotations.analysis import versions
from annotations.analysis.leases import attempt, renewing, unleased
from annotations.errors import Refused
from annotations.learning.snapshots import CaseResult, learnable_cells, take_snapshot
from annotations.learning.training import train_candidate
from annotations.learning.trial import study
from annotations.models import Cell, ModelVersion, Review, TrainingRun
from annotations.models.learning import Split
from diagnosis import methods
from diagnosis.datasets import Specimen, UnreadableDataset
from diagnosis.extras import MissingExtra
from diagnosis.progress import Progress

MAX_ATTEMPTS = 2
REFIT_AFTER_CELLS = 50
RESEND_AFTER = timedelta(seconds=30)
SECONDS_BETWEEN_UPDATES = 0.5
BUSY = "A training run is already under way. Wait for it, or cancel it."
NO_CASES = "There is no validation case yet. Bring in an archive, or sign more cases."
WORKER_DIED = "The worker stopped twice during this run. It may be short of memory."

log = logging.getLogger(__name__)
Status = TrainingRun.Status


class _Stopped(Exception):
    """The run was cancelled, or another worker has taken it over."""


def newly_confirmed() -> QuerySet[Cell]:
    """The cells that have been confirmed since the data of the last finished run was frozen."""
    trained = TrainingRun.objects.filter(status=Status.DONE).exclude(kind=TrainingRun.Kind.STUDY)
    last = trained.values_list("snapshot__last_review", flat=True).first()
    return learnable_cells().filter(Exists(Review.objects.filter(cell=OuterRef("pk"), pk__gt=last or 0)))


def queue_run(
    kind: str,
    method: str | None = None,
    *,
    results: Sequence[CaseResult] = (),
    miss_rate: float | None = None,
    model: ModelVersion | None = None,
) -> TrainingRun:
    """Freeze the labels and queue a run on them. The caller wakes a worker, or executes it.

    The method is the live model's unless one is named. A study is of the live model, or of this `model`.
    """
    if TrainingRun.objects.filter(active=True).exists():
        raise Refused(BUSY)
    if kind == TrainingRun.Kind.STUDY and not results:
        raise Refused(NO_CASES)
    if kind == TrainingRun.Kind.STARTER and not versions.has_older_starter(versions.live_version()):
        raise Refused("The live model already comes from this release's starter.")
    snapshot = take_snapshot(results, may_be_empty=kind == TrainingRun.Kind.STARTER)
    baseline = versions.live_version()
    if kind == TrainingRun.Kind.STUDY:
        if not snapshot.case_sizes[Split.VALIDATION]:
            raise Refused(NO_CASES)
        baseline = model or baseline
        method = baseline.method
    method = method or baseline.method
    if method not in (baseline.method, methods.DEFAULT):  # no stored features are of use to it
        kind = TrainingRun.Kind.FULL
    try:
        with transaction.atomic():
            return TrainingRun.objects.create(
                kind=kind, method=method, snapshot=snapshot, baseline=baseline, miss_rate=miss_rate
            )
    except IntegrityError as error:
        raise Refused(BUSY) from error


def cancel_run(run: TrainingRun) -> None:
    """A worker notices at its next step, and keeps nothing."""
    if not _end(TrainingRun.objects.filter(pk=run.pk, active=True), Status.CANCELLED):
        raise Refused("The run has already ended.")
    run.refresh_from_db()


def execute_run(
    run_id: int,
    *,
    public: Callable[[], Sequence[Specimen]] = tuple,
    effort: float = 1.0,
    watch: Progress | None = None,
) -> None:
    """Carry out a run, unless another worker has it or it has ended. `public` gives public sets to mix in."""

    def train(run: TrainingRun, claim: QuerySet[TrainingRun]) -> bool:
        try:
            claim.update(status=Status.RUNNING)
            with renewing(claim):
                if run.kind == TrainingRun.Kind.STUDY:
                    study(run.baseline, run.snapshot, _reporter(claim, watch))
                    return _end(claim, Status.DONE, progress=1)
                candidate, comparison = train_candidate(run, _reporter(claim, watch), public, effort)
            return _end(claim, Status.DONE, candidate=candidate, comparison=comparison, progress=1)
        except _Stopped:
            log.info("Run %d was stopped.", run_id)
            return False
        except (Refused, MissingExtra, UnreadableDataset) as refusal:
            reason = str(refusal)
        except Exception as error:
            log.exception("Run %d failed.", run_id)
            reason = f"Training stopped on an error ({type(error).__name__}: {error})."
        return _end(claim, Status.FAILED, reason=reason)

    give_up = partial(_end, status=Status.FAILED, reason=WORKER_DIED)
    attempt(TrainingRun.objects.filter(pk=run_id, active=True), train, give_up, MAX_ATTEMPTS)


def lost_runs(everything: bool = False) -> list[int]:
    """Runs that no worker holds, and whose tasks a sweep must send again."""
    waiting = TrainingRun.objects.filter(unleased(), active=True)
    if not everything:
        waiting = waiting.filter(created_at__lt=timezone.now() - RESEND_AFTER)
    return list(waiting.values_list("pk", flat=True))


def _end(runs: QuerySet[TrainingRun], status: str, **fields: Any) -> bool:
    return bool(runs.update(status=status, active=False, stage="", finished_at=timezone.now(), **fields))


def _reporter(claim: QuerySet[TrainingRun], watch: Progress | None) -> Progress:
    last_stage, last_time, furthest = "", 0.0, 0.0

    def report(stage: str, fraction: float) -> None:
        nonlocal last_stage, last_time, furthest
        if stage == last_stage and time.monotonic() - last_time < SECONDS_BETWEEN_UPDATES:
            return
        last_stage, last_time = stage, time.monotonic()
        furthest = max(furthest, fraction)  # each network of a method counts from 0 again
        if not claim.update(stage=stage, progress=furthest):
            raise _Stopped
        if watch:
            watch(stage, furthest)

    return report
