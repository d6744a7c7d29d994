"""What the status page shows. It names no patient."""

import shutil
import socket
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Count, Min, QuerySet
from django.template.defaultfilters import filesizeformat, pluralize
from django.utils import timezone
from kombu.exceptions import OperationalError

from annotations import storage
from annotations.models import Analysis, Image, TrainingRun
from portal import __version__
from portal.accounts.models import Device, Token
from portal.accounts.roles import Actor, Role, require
from portal.audit.models import Event
from portal.celery import QUEUES, SLIDES, TRAINING, UPLOADS, app
from portal.hl7.handling import problems as hl7_problems
from portal.intake.corrections import stuck_images
from portal.reports.blinding import blind_case_ids
from portal.reports.models import Report
from portal.status.models import Heartbeat

LOW_DISK_BYTES = 5 * 10**9
RECENT = timedelta(days=7)
NO_STORAGE = "The file storage cannot be reached, or lacks the newest image."


@dataclass
class Queue:
    name: str
    waiting: int
    oldest: datetime | None
    messages: int | None
    workers: int


@dataclass
class Disk:
    machine: str
    free: int
    size: int

    @property
    def low(self) -> bool:
        return self.free < LOW_DISK_BYTES


@dataclass
class Check:
    at: datetime
    faults: int


@dataclass
class Status:
    version: str
    database: str
    broker: str
    broker_answers: bool
    storage: str
    storage_answers: bool
    queues: list[Queue]
    workers: list[Heartbeat]
    disks: list[Disk]
    failed_images: int
    held_images: int
    retried_images: int
    failed_training_runs: int
    backup: Check | None
    verification: Check | None
    waiting_feeds: list[Token]
    hl7_problems: list[str]

    @property
    def problems(self) -> list[str]:
        failed, held = self.failed_images, self.held_images
        backup, verification = self.backup, self.verification
        other_release = any(
            worker.version != self.version for worker in self.workers if worker.state != "silent"
        )
        sentences = [
            not self.broker_answers and "The broker cannot be reached. New images wait until it is back.",
            not self.storage_answers and NO_STORAGE,
            *(f"No worker is serving the {queue.name} queue." for queue in self.queues if not queue.workers),
            other_release and "Some workers run another release of Cytodesk than the site does.",
            *(
                f"{disk.machine} has only {filesizeformat(disk.free)} free."
                for disk in self.disks
                if disk.low
            ),
            failed and f"{failed} image{pluralize(failed, ' has,s have')} failed.",
            held and f"{held} image{pluralize(held, ' is,s are')} held until an admin has looked.",
            *(
                f"A report is hidden from {token.device}, and its feed waits there, until {token.issued_by} "
                f"has read the case blind. Replace the token {token} with one that no reader issued."
                for token in self.waiting_feeds
            ),
            *self.hl7_problems,
            backup and backup.faults and f"The last backup lacks {backup.faults} of the lab's files.",
            verification and verification.faults and "The last check found missing or damaged files.",
        ]
        return [sentence for sentence in sentences if isinstance(sentence, str)]


def status(actor: Actor) -> Status:
    require(actor, Role.ADMIN)
    since = timezone.now() - RECENT
    beats, messages = list(Heartbeat.objects.all()), _messages()
    alive = [beat for beat in beats if beat.state != "silent"]
    queued = Analysis.objects.filter(status=Analysis.Status.QUEUED)
    work: dict[str, QuerySet] = {
        UPLOADS: queued.exclude(image__kind=Image.Kind.SLIDE),
        SLIDES: queued.filter(image__kind=Image.Kind.SLIDE),
        TRAINING: TrainingRun.objects.filter(active=True),
    }
    return Status(
        version=__version__,
        database=connection.display_name,
        broker="Redis" if settings.REDIS_URL else "Data folder",
        broker_answers=bool(messages),
        storage="S3" if settings.S3_URL else "Data folder",
        storage_answers=storage_answers(),
        queues=[
            Queue(
                name,
                **work[name].aggregate(waiting=Count("pk"), oldest=Min("created_at")),
                messages=messages.get(name),
                workers=sum(beat.queue == name for beat in alive),
            )
            for name in QUEUES
        ],
        workers=[beat for beat in beats if beat.queue],
        disks=_disks(alive),
        failed_images=stuck_images().filter(held=False).count(),
        held_images=stuck_images().filter(held=True).count(),
        retried_images=Analysis.objects.filter(attempts__gt=1, created_at__gt=since).count(),
        failed_training_runs=TrainingRun.objects.filter(status="failed", created_at__gt=since).count(),
        backup=_last("backup.made"),
        verification=_last("files.verified"),
        waiting_feeds=_waiting_feeds(),
        hl7_problems=hl7_problems(),
    )


def _waiting_feeds() -> list[Token]:
    """A LIS's token is blind wherever the admin who issued it is."""
    live = Token.objects.filter(revoked_at=None, device__scope=Device.Scope.LIS, issued_by__is_active=True)
    return [
        token
        for token in live.select_related("device", "issued_by")
        if Report.objects.filter(case__in=blind_case_ids(token.issued_by)).exists()
    ]


def storage_answers() -> bool:
    """It also finds a machine that has the lab's database, but another folder or bucket."""
    newest = Image.objects.values_list("file", flat=True).last()
    try:
        return storage.backend().exists(newest or "originals") or newest is None
    except OSError:
        return False


def _messages() -> dict[str, int]:
    with app.connection_for_read() as broker:
        try:
            channel = broker.ensure_connection(max_retries=0).default_channel
            return {name: channel.queue_declare(name).message_count for name in QUEUES}
        except (OperationalError, OSError, *broker.connection_errors, *broker.channel_errors):
            return {}


def _disks(beats: list[Heartbeat]) -> list[Disk]:
    here = shutil.disk_usage(settings.DATA_DIR)
    disks = [Disk(beat.machine, beat.disk_free, beat.disk_size) for beat in beats]
    disks.append(Disk(socket.gethostname(), here.free, here.total))
    return list({(disk.machine, disk.size): disk for disk in disks}.values())


def _last(action: str) -> Check | None:
    event = Event.objects.filter(action=action).order_by("-at").first()
    return Check(event.at, event.details["faults"]) if event else None
