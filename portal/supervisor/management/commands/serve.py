import logging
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
from portal.celery import QUEUES
from portal.server.command import LabCommand
from portal.status.heartbeat import HeartbeatWriter
from portal.supervisor import processes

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
            default=QUEUES,
            metavar="QUEUE",
            help=f"One worker for each name, which may be repeated. The default is {' '.join(QUEUES)}.",
        )

    def handle(self, *args: Any, host: str, port: int, queues: list[str], **options: Any) -> None:
        if not options["no_workers"] and (live := ModelVersion.objects.filter(live=True).first()):
            require_packages(live.method)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: stopping.set())

        web, workers = [], []
        with HeartbeatWriter().beating():
            try:
                if not options["no_web"]:
                    listener = self.listen(host, port)
                    self.announce(settings.PUBLIC_URL or f"http://127.0.0.1:{listener.getsockname()[1]}")
                    web = [processes.web_server(listener)]
                if not options["no_workers"]:
                    workers = [processes.worker(queue) for queue in queues]
                self.sweep(at_start=True)
                swept_at = time.monotonic()
                while not stopping.wait(1):
                    for process in (*web, *workers):
                        process.revive()
                    if workers and time.monotonic() - swept_at > settings.SWEEP_SECONDS:
                        self.sweep(at_start=False)
                        swept_at = time.monotonic()
            finally:
                processes.stop(web, workers)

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

    def sweep(self, at_start: bool) -> None:
        for name in settings.SWEEPS:
            try:
                close_old_connections()
                import_string(name)(at_start)
            except Exception:  # such as a database that is restarting; the site must stay up
                log.exception("%s failed, and will be tried again.", name)
