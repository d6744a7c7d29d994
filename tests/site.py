"""Starts the product as a user does. With DATABASE_URL and REDIS_URL, it gets its own database on each."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import psycopg
import redis
import requests

from tests.needs import CHECKOUT

MANAGE = [sys.executable, str(CHECKOUT / "manage.py")]
SPARE_REDIS_DATABASES = list(range(8, 16))


class Site:
    def __init__(self, folder, environment, program):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder, self.environment, self.program = folder, environment, program

    def start(self, *options):
        with (self.folder / "serve.log").open("a") as log:
            command = [*self.program, "serve", "--port", str(self.port), *options]
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        for _ in range(1200):
            assert self.process.poll() is None, self.log
            with suppress(requests.ConnectionError):
                if requests.get(f"{self.url}/healthz", timeout=180).ok:
                    return
            time.sleep(0.1)
        raise AssertionError(self.log)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    def run(self, *arguments):
        """Run a command on the site's data, and return its standard output."""
        done = subprocess.run(
            [*self.program, *arguments], env=self.environment, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def python(self, code):
        return self.run("shell", "--no-imports", "--command", code)

    def submit(self, token, file, accession, wait=120):
        response = requests.post(
            f"{self.url}/api/v1/images/?wait={wait}",
            headers={"Authorization": f"Bearer {token}"},
            files={"file": (file.name, file.read_bytes())},
            data={"accession": accession, "patient_id": f"patient of {accession}"},
            timeout=wait + 60,
        )
        assert response.ok, response.text
        return response.json()

    def add_cast(self):
        self.python("import tests.cast\nfor name in tests.cast.USERS: tests.cast.make_user(name)")


@contextmanager
def running_site(folder, *options, program=MANAGE, embedded=False):
    environment = {**os.environ, "CYTODESK_DATA": str(folder / "data")}
    environment["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    with ExitStack() as stack:
        for name, spare in (("DATABASE_URL", _spare_database), ("REDIS_URL", _spare_redis)):
            if (url := environment.pop(name, "")) and not embedded:
                environment[name] = stack.enter_context(spare(url))
        site = Site(folder, environment, program)
        try:
            site.start(*options)
            yield site
        finally:
            site.stop()


@contextmanager
def _spare_database(url):
    name = f"test_site_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(url)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def _spare_redis(url):
    number = SPARE_REDIS_DATABASES.pop()
    spare = urlsplit(url)._replace(path=f"/{number}").geturl()
    try:
        yield spare
    finally:
        redis.Redis.from_url(spare).delete("uploads", "training", "unacked", "unacked_index")
        SPARE_REDIS_DATABASES.append(number)
