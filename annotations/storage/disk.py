"""Files on a disk. Each is written as a draft, flushed, and only then given its name."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage

ABANDONED_AFTER_SECONDS = 6 * 60 * 60


@contextmanager
def draft_of(chunks: Iterable[bytes], folder: Path) -> Iterator[Path]:
    """A private file with these bytes. It is removed afterwards, unless it has been moved."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=folder)
    try:
        with os.fdopen(descriptor, "wb") as draft:
            draft.writelines(chunks)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def move_into_place(draft: Path, path: Path) -> None:
    """Once this returns, the file survives a power cut."""
    flush(draft)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft.replace(path)
    flush(path.parent)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_abandoned(drafts: Path) -> None:
    """Drafts whose writer was killed."""
    for draft in drafts.glob("*"):
        with suppress(FileNotFoundError):
            if draft.is_file() and time.time() - draft.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                draft.unlink()


class DiskStorage(FileSystemStorage):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_overwrite=True, **options)

    @property
    def drafts(self) -> Path:
        return Path(self.path("drafts"))

    def adopt(self, draft: Path, name: str) -> None:
        move_into_place(draft, Path(self.path(name)))

    def stream(self, name: str) -> IO[bytes]:
        return Path(self.path(name)).open("rb")

    def _save(self, name: str, content: File) -> str:
        with draft_of(content.chunks(), self.drafts) as draft:
            self.adopt(draft, name)
        return name
