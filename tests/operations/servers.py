"""PostgreSQL, Redis and S3 servers of a test's own, on loopback, which it may stop and start."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import boto3
import psycopg
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.needs import need


def eventually(condition, despite=(), seconds=240, every=0.25):
    """Wait until `condition()` gives something true, and give that."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := condition():
                return last
        except despite as error:
            last = error
        time.sleep(every)
    raise AssertionError(f"Still {last!r} after {seconds} seconds.")


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class Server:
    user, stop_signal, not_ready = None, signal.SIGKILL, ()

    def __enter__(self):
        with ExitStack() as stack:
            # Not under pytest's folder, which only its owner may enter.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cytodesk-server-")))
            self.command = self.prepare()
            self.process = None
            stack.callback(self.stop)
            self.start()
            self.clean_up = stack.pop_all()
        return self

    def __exit__(self, *error):
        self.clean_up.close()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, user=self.user, stdout=log, stderr=log
            )
        eventually(lambda: self.process.poll() is not None or self.answers(), despite=self.not_ready)
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()


class Postgres(Server):
    user = "postgres" if os.geteuid() == 0 else None
    stop_signal = signal.SIGQUIT  # As in a crash: the next start recovers from the log.
    not_ready = psycopg.OperationalError

    def prepare(self):
        debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        need(initdb := shutil.which("initdb") or debian, "PostgreSQL's programs")
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run(
            [initdb, *options, "data"], cwd=self.folder, user=self.user, check=True, capture_output=True
        )
        [port] = free_ports(1)
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        program = Path(initdb).resolve().with_name("postgres")
        return [program, "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]

    def answers(self):
        psycopg.connect(self.url).close()
        return True


class Redis(Server):
    not_ready = redis.ConnectionError

    def prepare(self):
        need(shutil.which("redis-server"), "redis-server")
        [port] = free_ports(1)
        self.url = f"redis://127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url)
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]

    def answers(self):
        return self.client.ping()


class Seaweed(Server):
    not_ready = (BotoCoreError, ClientError)

    def prepare(self):
        need(shutil.which("weed"), "SeaweedFS: `weed` on the path")
        access, secret = uuid.uuid4().hex, uuid.uuid4().hex
        keys = {"accessKey": access, "secretKey": secret}
        identity = {"name": "lab", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.variables = {
            "CYTODESK_S3_URL": f"{endpoint}/lab/files",
            "CYTODESK_S3_ACCESS_KEY": access,
            "CYTODESK_S3_SECRET_KEY": secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=endpoint,
            aws_access_key_id=access,
            aws_secret_access_key=secret,
            region_name="us-east-1",
            config=Config(retries={"total_max_attempts": 1}),
        )
        return [
            *("weed", "server", f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=1s"),
            *("-volume.max=30", "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *(f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("filer", "s3")),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]

    def answers(self):
        if not self.client.list_buckets()["Buckets"]:
            self.client.create_bucket(Bucket="lab")
        return self.client.put_object(Bucket="lab", Key="ready", Body=b"yes")
