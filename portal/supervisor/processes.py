"""The processes that `serve` keeps running."""

import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

from django.conf import settings

from portal.server.seats import THREADS
from portal.supervisor import tether
from portal.supervisor.tether import SECONDS_TO_FINISH

SECONDS_BETWEEN_STARTS = 5

log = logging.getLogger(__name__)


class Process:
    def __init__(self, name: str, arguments: Sequence[str], pass_fds: Sequence[int] = ()) -> None:
        self.name, self.arguments, self.pass_fds = name, arguments, pass_fds
        self.start()

    def start(self) -> None:
        self.started_at = time.monotonic()
        self.child = subprocess.Popen(
            [sys.executable, "-m", tether.__name__, *self.arguments],
            cwd=settings.PACKAGE.parent,
            env={**os.environ, "CYTODESK_DATA": str(settings.DATA_DIR), "CELERY_SKIP_CHECKS": "1"},
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            pass_fds=self.pass_fds,
        )

    def revive(self) -> None:
        if self.child.poll() is not None and time.monotonic() - self.started_at > SECONDS_BETWEEN_STARTS:
            log.warning("The %s ended with status %s. Starting it again.", self.name, self.child.returncode)
            self.start()


def web_server(listener: socket.socket) -> Process:
    # Threads, because a camera that waits for its result holds one while doing nothing.
    options = ["--workers=2", f"--threads={THREADS}"]
    options += ["--preload", "--no-control-socket", "--log-level=warning"]
    options += [f"--bind=fd://{listener.fileno()}", f"--graceful-timeout={SECONDS_TO_FINISH}"]
    return Process("web server", ["gunicorn", *options, "portal.wsgi"], [listener.fileno()])


def worker(queue: str) -> Process:
    # One task at a time and no fork: the networks use every core, and are loaded only once.
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    options += [f"--queues={queue}", f"--hostname={queue}@%h"]
    return Process(f"{queue} worker", ["celery", "--quiet", "--app=portal.celery", "worker", *options])


def stop(web: Sequence[Process], workers: Sequence[Process]) -> None:
    """Work that is cut short here is not lost: its lease runs out, and a sweep sends it again."""
    for process in (*web, *workers):
        process.child.terminate()
    deadline = time.monotonic() + SECONDS_TO_FINISH
    for process in workers:
        try:
            process.child.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.child.kill()
            process.child.wait()
    for process in web:
        process.child.wait()  # It has a deadline of its own, and killing it would orphan its children.
