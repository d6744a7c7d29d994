"""A throwaway lab for benchmarks and tests, with a data folder, a database and a queue of its own.

Django cannot change its database once it has started, so everything in it runs in other processes.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import psycopg
import redis
from django.core.management import CommandError

PACKAGES = str(Path(__file__).resolve().parents[2])
SPARE_REDIS_DATABASES = range(15, 7, -1)
SECONDS_TO_START = 300
SECONDS_TO_STOP = 60

CALL = """
import contextlib, json, sys
from django.utils.module_loading import import_string
from portal.server.database import ensure_database
name, arguments = json.load(sys.stdin)
with contextlib.redirect_stdout(sys.stderr):
    ensure_database()
    result = import_string(name)(**arguments)
print(json.dumps(result))
"""


def program_in(tree: Path | str, first: str = "") -> tuple[str, ...]:
    """The `cytodesk` command of the code in this folder, after running the lines in `first`."""
    start = f"import sys; sys.path[0] = {str(tree)!r}; import portal.cli as c; c.main()"
    return sys.executable, "-c", f"{first}\n{start}"


PROGRAM = program_in(PACKAGES)


class ScratchLab:
    def __init__(self, folder: Path, variables: Mapping[str, str], program: Sequence[Any] = PROGRAM) -> None:
        self.folder, self.program = folder, program
        # None of this lab's own settings is passed on: they name its database, its queue and its files.
        own = ("CYTODESK_", "DATABASE_URL", "REDIS_URL")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.environment |= {"DJANGO_SETTINGS_MODULE": "portal.settings", "CYTODESK_DATA": f"{folder}/data"}
        self.environment |= variables
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._groups: list[subprocess.Popen[bytes]] = []

    def run(self, *arguments: Any, stdin: str = "", progress: bool = False) -> str:
        """Run a command and return its standard output. With `progress`, its standard error is ours."""
        done = subprocess.run(
            [*self.program, *arguments],
            env=self.environment,
            cwd=self.folder,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=None if progress else subprocess.PIPE,
            text=True,
        )
        if done.returncode:
            raise CommandError(f"`{arguments[0]}` failed in the scratch lab.\n{done.stderr or ''}")
        return done.stdout

    def python(self, code: str) -> str:
        return self.run("shell", "--no-imports", "--command", code)

    def call(self, function: str, /, **arguments: Any) -> Any:
        """Migrate, then call a function by its dotted name. The arguments and the result travel as JSON."""
        stdin = json.dumps([function, arguments])
        return json.loads(self.run("shell", "--no-imports", "--command", CALL, stdin=stdin, progress=True))

    def spawn(self, *arguments: Any, prefix: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        """Start a command in a process group of its own, which `stop` ends. `prefix` may be `taskset`."""
        with (self.folder / "serve.log").open("a") as log:
            command = [*prefix, *self.program, *arguments]
            self._groups.append(
                subprocess.Popen(
                    command, env=self.environment, stdout=log, stderr=log, start_new_session=True
                )
            )
        return self._groups[-1]

    def start(self, *options: str) -> None:
        """Start `serve`, and wait until it answers."""
        self.process = self.spawn("serve", "--port", str(self.port), *options)
        deadline = time.monotonic() + SECONDS_TO_START
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), closing(HTTPConnection("127.0.0.1", self.port, 180)) as site:
                site.request("GET", "/healthz")
                if site.getresponse().status == 200:
                    return
            time.sleep(0.1)
        raise CommandError(f"The scratch site did not start.\n{self.log}")

    def stop(self) -> None:
        """Ctrl-C to everything that was started, then an end to whatever is left."""
        for process in self._groups:
            process.send_signal(signal.SIGINT)
        try:
            for process in self._groups:
                process.wait(SECONDS_TO_STOP)
        finally:
            self.kill()

    def kill(self) -> None:
        while self._groups:
            process = self._groups.pop()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @property
    def log(self) -> str:
        return (self.folder / "serve.log").read_text()


@contextmanager
def scratch_lab(
    folder: Path | None = None,
    *,
    database_url: str = "",
    redis_url: str = "",
    program: Sequence[Any] = PROGRAM,
    **variables: str,
) -> Iterator[ScratchLab]:
    """On the embedded defaults, or in new, empty databases on the servers that the URLs name."""
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(TemporaryDirectory(prefix="cytodesk-scratch-")))
        if database_url:
            variables["DATABASE_URL"] = stack.enter_context(spare_database(database_url))
        if redis_url:
            variables["REDIS_URL"] = stack.enter_context(spare_redis(redis_url))
        lab = ScratchLab(folder, variables, program)
        stack.callback(lab.stop)
        yield lab


def beside(url: str, name: str | int) -> str:
    """Another database on the same server."""
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def on_server(url: str, statement: str, *values: str) -> int:
    """Run a statement outside any transaction, and give the number of rows."""
    try:
        with psycopg.connect(url, autocommit=True) as server:
            return server.execute(statement, values).rowcount
    except psycopg.Error as error:
        raise CommandError(f"This needs a PostgreSQL user who may create databases. {error}") from error


@contextmanager
def spare_database(url: str) -> Iterator[str]:
    name = f"cytodesk_scratch_{uuid.uuid4().hex}"
    on_server(url, f"CREATE DATABASE {name}")
    try:
        yield beside(url, name)
    finally:
        on_server(url, f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def spare_redis(url: str) -> Iterator[str]:
    own = redis.Redis.from_url(url).get_connection_kwargs().get("db")
    for spare in (beside(url, number) for number in SPARE_REDIS_DATABASES if number != own):
        with redis.Redis.from_url(spare) as server:
            if not server.dbsize() and server.set("cytodesk-scratch", 1, nx=True):
                try:
                    yield spare
                finally:
                    server.flushdb()
                return
    raise CommandError("A scratch lab needs an empty Redis database, among those numbered 8 to 15.")
