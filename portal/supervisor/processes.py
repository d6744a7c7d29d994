"""The processes that `serve` keeps running. Each is a fork, so it starts at once and shares what is imported.

A fork takes no thread along, so `serve` itself must never start one.
"""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess

from django.db import connections

SECONDS_BETWEEN_STARTS = 5
SECONDS_TO_FINISH = 5

log = logging.getLogger(__name__)


class Process:
    def __init__(self, name: str, run: Callable[[], object]) -> None:
        self.name, self.run = name, run
        self.child: BaseProcess | None = None
        self.started_at = 0.0

    def start(self) -> None:
        connections.close_all()  # Two processes must not share one.
        gc.freeze()  # A collection in the child would write to the shared pages, and so copy them.
        self.started_at = time.monotonic()
        context = multiprocessing.get_context("fork")
        self.child = context.Process(target=_in_child, args=[self.run, os.getpid()], name=self.name)
        self.child.start()

    def tend(self) -> None:
        """Starts it, the first time and whenever it has ended."""
        if self.child is None:
            self.start()
        elif not self.child.is_alive() and time.monotonic() - self.started_at > SECONDS_BETWEEN_STARTS:
            log.warning("The %s ended with status %s. Starting it again.", self.name, self.child.exitcode)
            self.start()


def stop(processes: Sequence[Process]) -> None:
    """Work that is cut short here is not lost: its lease runs out, and a sweep sends it again."""
    children = [process.child for process in processes if process.child]
    for child in children:
        child.terminate()
    deadline = time.monotonic() + SECONDS_TO_FINISH + 1
    for child in children:
        child.join(max(0, deadline - time.monotonic()))
        child.kill()
        child.join()


def _in_child(run: Callable[[], object], parent: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    os.dup2(2, 1)  # Standard output is kept for `serve`'s own words.
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    run()


def _end_with(parent: int) -> None:
    """Even if the parent was killed outright."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SECONDS_TO_FINISH + 1)
    os.kill(os.getpid(), signal.SIGKILL)
