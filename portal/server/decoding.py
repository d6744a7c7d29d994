"""Bounds the memory that a web process spends on decoding pictures."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from portal.server.seats import seat_released

LARGE = 16_000_000

_large, _small = threading.Semaphore(1), threading.Semaphore(4)


@contextmanager
def turn_to_decode(size: int) -> Iterator[None]:
    """`size` is the pixels or the bytes, whichever is more. A small picture never waits for a large one."""
    with seat_released(), _large if size > LARGE else _small:
        yield
