"""Celery's workers. One that rests has no process, and so takes no memory, until its queue has a message."""

import os
import signal
import socket
import threading
from functools import partial
from typing import Any

from celery import signals
from kombu.exceptions import OperationalError

from portal.celery import SLIDES, TRAINING, UPLOADS, app
from portal.status.heartbeat import HeartbeatWriter
from portal.supervisor.processes import Process

# A reader at the microscope should not wait for the networks to load after every break.
IDLE_SECONDS = {UPLOADS: 3600.0, SLIDES: 300.0, TRAINING: 60.0}


class Broker:
    """One connection, for asking many times a second."""

    def __init__(self) -> None:
        self.connection = app.connection_for_read()

    def has_messages(self, queue: str) -> bool:
        try:
            channel = self.connection.ensure_connection(max_retries=0).default_channel
            return bool(channel.queue_declare(queue).message_count)
        except (
            OperationalError,
            OSError,
            *self.connection.connection_errors,
            *self.connection.channel_errors,
        ):
            self.connection.collect()
            return False


class Worker(Process):
    """With a `broker` to watch it rests when it has no work. Without one it always runs."""

    def __init__(self, queue: str, listener: socket.socket | None, broker: Broker | None) -> None:
        super().__init__(
            f"{queue} worker", partial(_work, queue, listener, IDLE_SECONDS[queue] if broker else 0)
        )
        self.queue, self.broker, self.heart = queue, broker, HeartbeatWriter(queue)

    def tend(self) -> None:
        if self.broker and self.child and self.child.exitcode == 0:
            self.child = None
        if not self.broker or self.child:
            self.heart.end()
            super().tend()
        elif self.broker.has_messages(self.queue):
            self.start()
        else:
            self.heart.beat_if_due()  # The queue is still served, and the Status page must say so.


def _work(queue: str, listener: socket.socket | None, idle_seconds: float) -> None:
    if listener:
        listener.close()
    if idle_seconds:
        _end_when_idle(idle_seconds)
    # One task at a time and no fork: the networks use every core, and are loaded only once.
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", *options, f"--queues={queue}", f"--hostname={queue}@%h"])


def _end_when_idle(seconds: float) -> None:
    """On SIGTERM, Celery first finishes a task that has just begun."""
    timers: list[threading.Timer] = []

    def busy(**details: Any) -> None:
        while timers:
            timers.pop().cancel()

    def idle(**details: Any) -> None:
        busy()
        timers.append(timer := threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGTERM]))
        timer.daemon = True
        timer.start()

    signals.task_prerun.connect(busy, weak=False)
    for event in (signals.worker_ready, signals.task_postrun):
        event.connect(idle, weak=False)
