"""The site's processes. They are gunicorn's workers, and `serve` takes its arbiter's place."""

import os
import socket
from functools import partial
from wsgiref.types import WSGIApplication

from django.core.servers.basehttp import get_internal_wsgi_application
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.sock import create_sockets

from portal.server.seats import THREADS
from portal.supervisor.processes import SECONDS_TO_FINISH, Process

WEB_PROCESSES = 2


class Site(BaseApplication):
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.listener.fileno()}",
            "workers": WEB_PROCESSES,
            "threads": THREADS,  # A camera that waits for its result holds one while doing nothing.
            "graceful_timeout": SECONDS_TO_FINISH,
            "loglevel": "warning",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        return get_internal_wsgi_application()


def web_servers(listener: socket.socket) -> list[Process]:
    site = Site(listener)
    log = Logger(site.cfg)  # Before the site is loaded, whose own logging then replaces gunicorn's.
    site.wsgi()
    return [Process("web server", partial(_serve, site, log)) for _ in range(WEB_PROCESSES)]


def _serve(site: Site, log: Logger) -> None:
    sockets = create_sockets(site.cfg, log)
    site.listener.detach()  # gunicorn has taken it over.
    worker = site.cfg.worker_class(1, os.getppid(), sockets, site, site.cfg.timeout, site.cfg, log)
    worker.pid = os.getpid()
    worker.init_process()
