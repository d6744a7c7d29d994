"""Kombu's filesystem transport, less two races in which one process reads what another is still writing."""

import time
import uuid
from pathlib import Path
from typing import Any

from django.conf import settings
from kombu.transport import filesystem
from kombu.utils.json import dumps

from annotations.storage.cache import locked


class Channel(filesystem.Channel):
    # Kombu's two base classes disagree on this argument's name.
    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4()}")
        try:
            draft.write_text(dumps(payload))
            draft.rename(f"{draft}.{queue}.msg")
        finally:
            draft.unlink(missing_ok=True)

    def _queue_bind(self, *args: Any) -> None:
        with locked(self.control_folder):
            super()._queue_bind(*args)


class Transport(filesystem.Transport):
    Channel = Channel

    def establish_connection(self) -> Any:
        Path(settings.CELERY_BROKER_TRANSPORT_OPTIONS["control_folder"]).mkdir(parents=True, exist_ok=True)
        return super().establish_connection()
