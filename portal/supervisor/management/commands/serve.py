import logging
import os
import signal
import socket
import threading
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import close_old_connections
from django.utils.module_loading import import_string

from annotations.models import ModelVersion
from diagnosis.methods import require_packages
from portal.accounts.links import first_account_path
from portal.celery import QUEUES, app
from portal.server.command import LabCommand
from portal.status.heartbeat import HeartbeatWriter
from portal.supervisor import processes
from portal.supervisor.hl7 import hl7_process
from portal.supervisor.web import web_servers
from portal.supervisor.workers import Broker, Worker

SECONDS_BETWEEN_LOOKS = 0.2

log = logging.getLogger(__name__)


class Command(LabCommand):
    help = "Migrates, then runs the site and its workers. Ctrl-C stops all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on.")
        only = parser.add_mutually_exclusive_group()
        only.add_argument("--no-workers", action="store_true", help="Run only the site.")
        only.add_argument("--no-web", action="store_true", help="Run only workers.")
        parser.add_argument(
            "--queues",
            nargs="+",
            choices=QUEUES,
            metavar="QUEUE",
            help=f"Keep a worker running for each name, which may be repeated: {', '.join(QUEUES)}. "
            "By default each queue has one, which runs only while it has work.",
        )

    def handle(self, *args: Any, host: str, port: int, queues: list[str] | None, **options: Any) -> None:
        if not options["no_workers"] and (live := ModelVersion.objects.filter(live=True).first()):
            require_packages(live.method)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: stopping.set())

        heart, running, workers = HeartbeatWriter(), list[processes.Process](), list[Worker]()
        try:
            if listener := None if options["no_web"] else self.listen(host, port):
                if settings.HL7_LISTEN:
                    running.append(hl7_process(listener))
                self.announce(settings.PUBLIC_URL or f"http://127.0.0.1:{listener.getsockname()[1]}")
                running += web_servers(listener)
            if not options["no_workers"]:
                broker = None if queues else Broker()
                running += (workers := [Worker(queue, listener, broker) for queue in queues or QUEUES])
            os.environ["CELERY_SKIP_CHECKS"] = "1"
            app.loader.import_default_modules()  # The tasks, once for all forks.
            swept_at = None
            while not stopping.is_set():
                for process in running:
                    process.tend()
                heart.beat_if_due()
                if swept_at is None or time.monotonic() - swept_at > settings.SWEEP_SECONDS:
                    self.sweep(at_start=swept_at is None, has_workers=bool(workers))
                    swept_at = time.monotonic()
                stopping.wait(SECONDS_BETWEEN_LOOKS)
        finally:
            processes.stop(running)
            for each in (heart, *(worker.heart for worker in workers)):
                each.end()

    def listen(self, host: str, port: int) -> socket.socket:
        if host not in ("127.0.0.1", "localhost") and not settings.PUBLIC_URL:
            self.stderr.write("Other machines are turned away until CYTODESK_URL names the site's address.")
        try:
            return socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            raise CommandError(
                f"Cannot listen on port {port}. Choose another with --port. {error}"
            ) from error

    def announce(self, url: str) -> None:
        self.stdout.write(f"Cytodesk is at {url}/ and keeps its data in {settings.DATA_DIR}")
        if path := first_account_path():
            self.stdout.write(
                f"Create the first account with this link, which works once:\n\n  {url}{path}\n\n"
            )
        self.stdout.flush()

    def sweep(self, at_start: bool, has_workers: bool) -> None:
        for name in [*(settings.SWEEPS if at_start or has_workers else ()), *settings.LOCAL_SWEEPS]:
            try:
                close_old_connections()
                import_string(name)(at_start)
            except Exception:  # such as a database that is restarting; the site must stay up
                log.exception("%s failed, and will be tried again.", name)
