"""Long work keeps its lease alive from a thread, so a dead worker is noticed soon and a slow one never."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from annotations.errors import is_outage

LEASE = timedelta(seconds=settings.LEASE_SECONDS)
RESEND_AFTER = timedelta(seconds=2 * settings.SWEEP_SECONDS)
MAX_ATTEMPTS = 3

log = logging.getLogger(__name__)


def lease_end() -> datetime:
    return timezone.now() + LEASE


def unleased() -> Q:
    return Q(leased_until=None) | Q(leased_until__lt=timezone.now())


def attempt(
    queued: QuerySet[Any],
    run: Callable[[Any, QuerySet[Any]], bool],
    fail: Callable[[Any], bool],
    most: int = MAX_ATTEMPTS,
) -> bool:
    """Lease the one row of `queued` and run it. The claim that `run` gets is empty once the row is lost."""
    waiting = queued.filter(unleased())
    work = waiting.first()
    if work is None:
        return False
    if work.attempts >= most:  # each attempt took its worker down with it
        return fail(waiting)
    if not waiting.filter(attempts=work.attempts).update(
        attempts=F("attempts") + 1, leased_until=lease_end()
    ):
        return False
    number = work.attempts + 1
    claim = queued.filter(attempts=number)
    try:
        return run(work, claim)
    except Exception as error:
        if is_outage(error):
            log.warning("%s waits for the storage or the database, which is full or away.", work)
            give_back(claim)
            return False
        log.exception("Attempt %d at %s failed.", number, work)
        if number >= most:
            return fail(claim)
        claim.update(leased_until=None)
        return False


def give_back(claim: QuerySet[Any]) -> None:
    """An attempt that an outage ended does not count. Saying so has to wait for the database."""
    while True:
        try:
            claim.update(attempts=F("attempts") - 1, leased_until=None)
            return
        except Exception as error:
            if not is_outage(error):
                raise
            connection.close()
            time.sleep(1)


def to_resend(waiting: QuerySet[Any], everything: bool, limit: int) -> list[int]:
    """The ids whose tasks a sweep must send again. At start, ask for `everything` that is waiting."""
    now, waiting = timezone.now(), waiting.filter(unleased()).order_by("id")
    if not everything:
        # Only the head of a backlog, which is next in line anyway, so that sweeps do not flood the queue.
        waiting = waiting.filter(pk__in=list(waiting.values_list("pk", flat=True)[:limit]))
        waiting = waiting.filter(sent_at__lt=now - RESEND_AFTER)
    lost = list(waiting.values_list("pk", flat=True))
    waiting.update(sent_at=now)
    return lost


@contextmanager
def renewing(claim: QuerySet[Any]) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE.total_seconds() / 3):
            try:
                claim.update(leased_until=lease_end())
            except DatabaseError:
                log.warning("A lease could not be renewed.", exc_info=True)
            finally:
                connection.close()

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
