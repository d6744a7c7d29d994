"""Lets many requests wait in a web process while only a few work.

A working request holds a seat, and each seat has one database connection. A request that only waits, as a
camera does for its result, gives its seat to another meanwhile.
"""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

SEATS = 16
THREADS = 256

_free: queue.LifoQueue[BaseDatabaseWrapper] = queue.LifoQueue()
_thread = threading.local()


def seated(application: WSGIApplication) -> WSGIApplication:
    for _ in range(SEATS):
        connection = connections.create_connection(DEFAULT_DB_ALIAS)
        connection.inc_thread_sharing()
        _free.put(connection)

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        _sit()
        try:
            return application(environ, start_response)
        finally:
            _stand()

    return serve


@contextmanager
def seat_released() -> Iterator[None]:
    """Give up the seat within the block, which must not use the database. A transaction keeps its seat."""
    if not getattr(_thread, "seated", False) or connections[DEFAULT_DB_ALIAS].in_atomic_block:
        yield
        return
    _stand()
    try:
        yield
    finally:
        _sit()


def _sit() -> None:
    connections.close_all()  # A streamed response may have opened one of the thread's own.
    connections[DEFAULT_DB_ALIAS] = _free.get()
    _thread.seated = True


def _stand() -> None:
    _thread.seated = False
    _free.put(connections[DEFAULT_DB_ALIAS])
    del connections[DEFAULT_DB_ALIAS]
