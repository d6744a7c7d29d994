"""The slow end of an erasure: her files, mentions of her, the database's free space, and the caches."""

import logging
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import TypedDict

from django.conf import settings
from django.db import OperationalError
from django.utils import timezone

from annotations import storage
from annotations.storage import cache
from portal.audit.trail import record
from portal.celery import app, send
from portal.erasure.compacting import compact
from portal.erasure.mentions import Words, places_of
from portal.erasure.messages import remove_broken_messages
from portal.erasure.models import Erasure
from portal.erasure.rows import unused
from portal.erasure.trail import blank_mentions, blank_rows

RESEND_AFTER = timedelta(minutes=5)
MOST_LISTED = 20

log = logging.getLogger(__name__)


class Leftovers(TypedDict):
    files: list[str]
    patients: list[int]
    cases: list[int]
    images: list[int]
    identifiers: dict[str, list[str]]


@app.task
def finish_erasure(erasure_id: int) -> None:
    unfinished = Erasure.objects.filter(pk=erasure_id, finished_at=None)
    try:
        if (erasure := unfinished.first()) and erasure.pending:
            said = _remove(erasure.pending)
            unfinished.exclude(pending=None).update(pending=None, remains=[*said, *erasure.remains])
        if erasure := unfinished.first():
            empty_cache()
            said = [_too_large(tables)] if (tables := compact()) else []
            if unfinished.update(finished_at=timezone.now(), remains=[*said, *erasure.remains]):
                record("Cytodesk", "erasure.finished", erasure)
    except (OSError, OperationalError) as error:
        log.warning(
            "Erasure %d is not finished (%s), and will be tried again.", erasure_id, type(error).__name__
        )


def _remove(left: Leftovers) -> list[str]:
    for name in unused(left["files"]):
        storage.backend().delete(name)
    words = Words(chain(*left["identifiers"].values()))
    blank_rows(left["patients"], left["cases"])  # again, for whoever was looking at her as she was erased
    blank_mentions(left["identifiers"], left["images"], words)
    if not (places := remove_broken_messages(words) + places_of(words)):
        return []
    listed = places[:MOST_LISTED] + [f"{len(places) - MOST_LISTED} more"] * (len(places) > MOST_LISTED)
    return [f"Her name or one of her numbers is in records that are not hers: {'; '.join(listed)}."]


def _too_large(tables: list[str]) -> str:
    return (
        "The free space of some large tables may hold her until it is reused. To clear it, have PostgreSQL "
        f"run this in a quiet hour: VACUUM FULL {', '.join(tables)};"
    )


def sweep(at_start: bool) -> None:
    waiting = Erasure.objects.filter(finished_at=None)
    for erasure in waiting if at_start else waiting.filter(sent_at__lt=timezone.now() - RESEND_AFTER):
        waiting.filter(pk=erasure.pk).update(sent_at=timezone.now())
        send(finish_erasure, erasure.pk)


def empty_cache(at_start: bool = False) -> None:
    """Once after each erasure, on each machine. All of it goes, since no list of her files is kept."""
    latest, note = Erasure.objects.values_list("at", flat=True).first(), settings.DATA_DIR / "cache-emptied"
    if latest is None:
        return
    with suppress(FileNotFoundError):
        if note.read_text() == latest.isoformat():
            return
    if cache.empty():
        note.write_text(latest.isoformat())
