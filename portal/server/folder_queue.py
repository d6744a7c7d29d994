"""Kombu's filesystem transport, made safe for several workers and cheap to poll. Each queue is a folder."""

import time
import uuid
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from queue import Empty
from typing import Any

from django.conf import settings
from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

from annotations.storage.cache import locked
from annotations.storage.disk import draft_of


class Channel(filesystem.Channel):
    @cached_property
    def _listed(self) -> dict[str, list[Path]]:
        """Each queue's messages, oldest last. A folder is listed again only when these are used up."""
        return defaultdict(list)

    # Kombu's two base classes disagree on this argument's name.
    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        with draft_of([dumps(payload).encode()], settings.QUEUE_DIR) as draft:
            (settings.QUEUE_DIR / queue).mkdir(exist_ok=True)
            draft.rename(settings.QUEUE_DIR / queue / f"{time.time_ns()}_{uuid.uuid4()}")

    def _get(self, queue: str) -> Any:  # type: ignore[override]
        waiting = self._listed[queue] = self._listed[queue] or sorted(_messages(queue), reverse=True)
        while waiting:
            with suppress(FileNotFoundError, ValueError):  # Taken by another, or emptied by a power cut.
                path = waiting.pop()
                message = path.read_bytes()
                path.unlink()  # Only one worker can succeed in this.
                return loads(message)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(_messages(queue))

    def _purge(self, queue: str) -> int:
        for path in (messages := _messages(queue)):
            path.unlink(missing_ok=True)
        return len(messages)

    def _queue_bind(self, *args: Any) -> None:
        with locked(self.control_folder):
            super()._queue_bind(*args)


def _messages(queue: str) -> list[Path]:
    return list((settings.QUEUE_DIR / queue).glob("*"))


class Transport(filesystem.Transport):
    Channel = Channel

    def establish_connection(self) -> Any:
        Path(settings.CELERY_BROKER_TRANSPORT_OPTIONS["control_folder"]).mkdir(parents=True, exist_ok=True)
        return super().establish_connection()
