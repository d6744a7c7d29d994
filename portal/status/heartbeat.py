"""Signs of life go through the database, so they work on either broker, and while a worker is busy."""

import logging
import os
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from portal import __version__
from portal.status.models import SECONDS_BETWEEN_BEATS, Heartbeat

log = logging.getLogger(__name__)


class HeartbeatWriter:
    def __init__(self, queue: str = "") -> None:
        self.key, self.queue = uuid.uuid4(), queue
        self.busy_since: datetime | None = None
        self._tried_at: float | None = None

    def beat(self) -> None:
        disk = shutil.disk_usage(settings.DATA_DIR)
        Heartbeat(
            key=self.key,
            machine=socket.gethostname(),
            queue=self.queue,
            pid=os.getpid(),
            version=__version__,
            busy_since=self.busy_since,
            disk_free=disk.free,
            disk_size=disk.total,
            seen_at=timezone.now(),
        ).save()

    def beat_if_due(self) -> None:
        if self._tried_at is not None and time.monotonic() - self._tried_at < SECONDS_BETWEEN_BEATS:
            return
        try:
            self.beat()
        except (Error, OSError):
            log.warning("A heartbeat could not be saved.")
            connection.close()
        self._tried_at = time.monotonic()

    def end(self) -> None:
        if self._tried_at is not None:
            self._tried_at = None
            with suppress(Error):
                Heartbeat.objects.filter(key=self.key).delete()

    @contextmanager
    def beating(self) -> Iterator[None]:
        stopping = threading.Event()
        thread = threading.Thread(target=self._beat_until, args=[stopping], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(SECONDS_BETWEEN_BEATS)

    def _beat_until(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self.beat_if_due()
            stopping.wait(SECONDS_BETWEEN_BEATS)
        self.end()
        connection.close()
