"""A stored whole slide, open on this machine. A zip is unpacked once, into the machine's cache."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cachetools import TTLCache, cached

from annotations import storage
from annotations.models import Image
from annotations.storage import cache
from annotations.storage.disk import DiskStorage
from diagnosis.slides.files import is_packed, unpack
from diagnosis.slides.scan import Scan


@contextmanager
def scan_of(image: Image) -> Iterator[Scan]:
    def fetch_and_unpack(folder: Path) -> None:
        with storage.local_path(str(image.file)) as packed:
            unpack(packed, folder)

    if image.packed:
        local = cache.cached(_unpacked(image.sha256), fetch_and_unpack)
    else:
        local = storage.local_path(str(image.file))
    with local as path:
        yield _kept_open(path)


@contextmanager
def scan_at(path: Path, sha256: str) -> Iterator[Scan]:
    """One that is not stored yet."""
    if not is_packed(path):
        yield Scan(path)
        return
    with cache.cached(_unpacked(sha256), lambda folder: unpack(path, folder)) as folder:
        yield Scan(folder)


def is_at_hand(image: Image) -> bool:
    """Whether its pixels can be read without first fetching or unpacking a whole slide."""
    return not image.is_slide or (isinstance(storage.backend(), DiskStorage) and not image.packed)


def _unpacked(sha256: str) -> str:
    return f"unpacked/{sha256}"


# Opening reads a slide's whole index, which takes far longer than a tile does.
@cached(TTLCache(maxsize=4, ttl=600), condition=threading.Condition())
def _kept_open(path: Path) -> Scan:
    return Scan(path)
