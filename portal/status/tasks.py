"""Gives each worker a heartbeat, and clears away what killed processes left."""

import logging
import uuid
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

from celery import signals
from django.conf import settings
from django.utils import timezone

from annotations import storage
from annotations.storage.disk import remove_abandoned
from portal.celery import QUEUES
from portal.status.heartbeat import HeartbeatWriter
from portal.status.models import Heartbeat
from portal.status.report import NO_STORAGE, storage_answers

FORGOTTEN_AFTER = timedelta(days=1)

log = logging.getLogger(__name__)
_heart, _running = HeartbeatWriter(), ExitStack()


@signals.worker_ready.connect
def _start(sender: Any, **details: Any) -> None:
    _heart.key = uuid.uuid4()  # The workers are forks, and would share the one that was made at import.
    [_heart.queue] = sender.app.amqp.queues.consume_from
    _running.enter_context(_heart.beating())


@signals.worker_shutdown.connect
def _stop(**details: Any) -> None:
    _running.close()


@signals.task_prerun.connect
def _busy(**details: Any) -> None:
    _heart.busy_since = timezone.now()


@signals.task_postrun.connect
def _idle(**details: Any) -> None:
    _heart.busy_since = None


def sweep(at_start: bool) -> None:
    if at_start and not storage_answers():
        log.warning("%s Check CYTODESK_S3_URL and CYTODESK_DATA.", NO_STORAGE)
    queues = [settings.QUEUE_DIR / name for name in ("", *QUEUES)]
    for folder in (storage.backend().drafts, settings.FILE_UPLOAD_TEMP_DIR, *queues):
        remove_abandoned(folder)
    Heartbeat.objects.filter(seen_at__lt=timezone.now() - FORGOTTEN_AFTER).delete()
