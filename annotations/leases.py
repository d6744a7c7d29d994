"""Long work keeps its lease alive from a thread, so a dead worker is noticed soon and a slow one never."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

LEASE = timedelta(seconds=90)

log = logging.getLogger(__name__)


def lease_end() -> datetime:
    return timezone.now() + LEASE


def unleased() -> Q:
    return Q(leased_until=None) | Q(leased_until__lt=timezone.now())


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
