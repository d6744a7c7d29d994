"""Training, promoting and rolling back, for pages, the API and commands alike."""

from django.conf import settings
from django.db import transaction

from annotations.analysis.analysing import request_analysis
from annotations.analysis.versions import live_version
from annotations.errors import Refused
from annotations.learning import promotion, runs
from annotations.learning.training import require_packages
from annotations.models import ModelVersion, Promotion, TrainingRun
from diagnosis import methods
from diagnosis.extras import MissingExtra, can_have
from portal.accessioning.ranking import note_images_changed
from portal.accounts.roles import TRAINERS, Role, require
from portal.archive.importing import waiting_images
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.celery import send
from portal.intake.tasks import wake_worker
from portal.learning.known_results import known_results
from portal.learning.overview import forget_stored, outdated_images
from portal.learning.tasks import train

CONSOLE_READER = 0


def reader_number(actor: object) -> int:
    return getattr(actor, "pk", CONSOLE_READER)


def start_training(
    actor: object,
    kind: str,
    method: str | None = None,
    *,
    miss_rate: float | None = None,
    model: ModelVersion | None = None,
    in_worker: bool = True,
) -> TrainingRun:
    require(actor, *TRAINERS)
    if waiting := waiting_images().count():
        raise Refused(
            f"The archive is still being analysed. Images left: {waiting}. Try again when it is done."
        )
    if kind == TrainingRun.Kind.STARTER and (method := method or methods.DEFAULT) != methods.DEFAULT:
        raise Refused(
            f"The starter is of the method {methods.DEFAULT}. Move to it first, then train {method}."
        )
    method = method or live_version().method
    if not in_worker or not (settings.REDIS_URL or can_have("train")):  # The work is for this machine.
        try:
            require_packages(kind, method)
        except MissingExtra as missing:
            raise Refused(str(missing)) from missing
    run = runs.queue_run(kind, method, results=known_results(), miss_rate=miss_rate, model=model)
    record(actor, "training.started", run, kind=run.kind, method=run.method, snapshot=run.snapshot.sha256)
    if in_worker:
        send(train, run.pk)
    return run


@transaction.atomic
def cancel_training(actor: object, run: TrainingRun) -> None:
    require(actor, *TRAINERS)
    runs.cancel_run(run)
    record(actor, "training.cancelled", run)


@transaction.atomic
def promote(actor: object, run: TrainingRun, reason: str = "") -> Promotion:
    require(actor, Role.PATHOLOGIST)
    change = promotion.promote(run, reader=reader_number(actor), reason=reason)
    record(actor, "model.promoted", change.model, name=change.model.name, run=run.pk, reason=change.reason)
    return change


@transaction.atomic
def roll_back(actor: object, version: ModelVersion) -> Promotion:
    require(actor, Role.PATHOLOGIST)
    change = promotion.roll_back(version, reader=reader_number(actor))
    record(actor, "model.rolled_back", version, name=version.name, back_to=change.model.name)
    return change


def analyse_open_cases(actor: object) -> int:
    require(actor, *TRAINERS)
    queued = 0
    for case in Case.objects.filter(pk__in=outdated_images().values("slide__case_link__case")):
        with transaction.atomic():
            locked = lock(case)
            if images := list(outdated_images().filter(slide__case_link__case=case, held=False)):
                for image in images:
                    request_analysis(image)
                    wake_worker(image)
                note_images_changed(locked)
                record(actor, "case.analysed_again", case, images=len(images))
        queued += len(images)
    forget_stored()
    return queued
