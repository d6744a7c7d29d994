"""This machine's copies of files that can be fetched or made again. All its processes share them.

An entry is a folder. Its users hold a shared lock on it, so only unused entries are ever removed.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from django.conf import settings

from annotations.storage.disk import flush

SPARE_BYTES = 10**9


@contextmanager
def locked(folder: Path, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    """One process or thread at a time, among those on this machine that ask for this folder."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def cached(key: str, make: Callable[[Path], None]) -> Iterator[Path]:
    """The file or folder that `make` writes at the path it is given. It is made once, while others wait."""
    entry = _root() / hashlib.sha256(key.encode()).hexdigest()[:32]
    whole, draft, name = entry / "whole", entry / "draft", PurePosixPath(key).name
    with ExitStack() as using:
        with locked(_root()):
            using.enter_context(locked(entry, fcntl.LOCK_SH))
        os.utime(entry)
        if not whole.exists():
            with locked(entry / "making"):
                if not whole.exists():
                    _make(draft, name, make)
                    draft.rename(whole)
            make_room(0)
        yield whole / name


def _make(draft: Path, name: str, make: Callable[[Path], None]) -> None:
    shutil.rmtree(draft, ignore_errors=True)  # what a kill left behind
    draft.mkdir()
    try:
        make(draft / name)
        for path in draft.rglob("*"):
            flush(path)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise


def make_room(needed: int) -> None:
    """Remove the entries unused for longest, until `needed` more bytes fit in the limit and on the disk."""
    with locked(_root()):
        entries = sorted(_root().iterdir(), key=lambda entry: entry.stat().st_mtime)
        sizes = [_size(entry) for entry in entries]
        excess = needed + max(
            sum(sizes) - settings.CACHE_BYTES, SPARE_BYTES - shutil.disk_usage(_root()).free
        )
        for entry, size in zip(entries, sizes, strict=True):
            if excess <= 0:
                break
            if _remove(entry):
                excess -= size


def empty() -> bool:
    """Remove every entry. False if one is in use, and has to stay for now."""
    with locked(_root()):
        removed = [_remove(entry) for entry in _root().iterdir()]
    return all(removed)


def _remove(entry: Path) -> bool:
    with suppress(BlockingIOError), locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
        with suppress(FileNotFoundError):  # First, so that a kill cannot leave half of a whole.
            (entry / "whole").rename(entry / "draft")
        shutil.rmtree(entry)
        return True
    return False


def _size(entry: Path) -> int:
    total = 0
    for folder, _, files in os.walk(entry):
        with suppress(FileNotFoundError):  # a draft that has just become whole
            total += sum(Path(folder, file).stat().st_size for file in files)
    return total


def _root() -> Path:
    return settings.DATA_DIR / "cache"
