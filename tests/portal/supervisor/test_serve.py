"""The product as a user starts it, with real workers on whichever broker is configured."""

import hashlib
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from operator import itemgetter

import psutil
import pytest
import requests
from PIL import Image

from diagnosis.imaging.reading import MAX_BYTES
from diagnosis.labels import BETHESDA
from tests.fields import write_field
from tests.needs import CHECKOUT, need
from tests.operations.servers import eventually
from tests.site import running_site

ADMIN_TOKEN = """
from portal.accounts.tokens import issue_token
from tests.cast import make_user
print(issue_token(admin := make_user("admin"), admin))
"""


@pytest.fixture(scope="module")
def token(site):
    return site.run("token", "serve test").strip()


def test_the_readme_s_curl_example_works_as_written(site, tmp_path):
    need(shutil.which("curl"), "curl")
    [example] = re.findall(r"```sh\n([^`]*curl[^`]*)```", (CHECKOUT / "README.md").read_text())
    field = write_field(tmp_path / "field.jpg", seed=101)
    (tmp_path / "run").write_text(f'#!/bin/sh\nexec {" ".join(site.program)} "$@"\n')
    (tmp_path / "run").chmod(0o755)

    script = example.replace("127.0.0.1:8000", f"127.0.0.1:{site.port}")
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=site.environment, capture_output=True, check=True
    )

    result = json.loads(done.stdout)
    assert (result["status"], result["sha256"]) == (
        "assessed",
        hashlib.sha256(field.read_bytes()).hexdigest(),
    )
    assert result["cells"] and all(set(cell["scores"]) >= set(BETHESDA) for cell in result["cells"])


def test_a_real_field_gets_the_same_result_from_the_worker_and_from_predict(site, token, real_data):
    field = sorted((real_data / "cric" / "images").iterdir())[-1]

    served = site.submit(token, field, "SERVE-REAL")
    predicted = json.loads(site.run("predict", "--json", field))

    assert served["status"] == "assessed" and served["cells"]
    for key in (
        "sha256",
        "model",
        "width",
        "height",
        "microns_per_pixel",
        "scale_from",
        "suggestion",
        "abnormal",
    ):
        assert served[key] == predicted[key]
    place = itemgetter("x", "y")
    assert sorted(served["cells"], key=place) == sorted(predicted["cells"], key=place)
    assert "SERVE-REAL" not in site.log


def test_a_client_that_sends_too_much_is_told_so(site, token):
    response = requests.post(
        f"{site.url}/api/v1/images/",
        headers={"Authorization": f"Bearer {token}"},
        files={"file": bytes(MAX_BYTES + 1_000_000)},
        timeout=120,
    )
    assert (response.status_code, response.json()["code"]) == (413, "too_large")


def test_a_port_in_use_is_named(site):
    command = [*site.program, "serve", "--port", str(site.port)]
    done = subprocess.run(command, env=site.environment, capture_output=True, text=True)
    assert done.returncode == 1 and f"Cannot listen on port {site.port}" in done.stderr


def test_a_first_start_with_the_workers_down_loses_nothing_and_ctrl_c_stops_all(tmp_path):
    field = write_field(tmp_path / "field.jpg", seed=102)
    with running_site(tmp_path, "--no-workers") as site:
        [link] = re.findall(r"http\S+/setup/\S+", site.log)
        assert "Create the first account" in requests.get(link, timeout=60).text
        token = site.run("token", "camera").strip()
        assert site.submit(token, field, "A1", wait=0)["status"] == "queued"
        site.python("from portal.celery import app; assert app.control.purge() == 1")  # The broker forgets.
        site.stop()

        site.start()
        assert site.submit(token, field, "A1")["status"] == "assessed"

        started = psutil.Process(site.process.pid).children(recursive=True)
        assert len(started) >= 3
        site.process.send_signal(signal.SIGINT)
        assert site.process.wait(60) == 0
        _, left = psutil.wait_procs(started, timeout=10)
        assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
    assert "Traceback" not in site.log


def test_when_serve_alone_is_killed_its_processes_end_and_free_the_port(tmp_path):
    with running_site(tmp_path, "--queues", "uploads") as site:
        eventually(lambda: len(psutil.Process(site.process.pid).children()) == 3)
        started = psutil.Process(site.process.pid).children(recursive=True)
        assert len(started) >= 3
        site.process.kill()
        eventually(lambda: not any(map(is_alive, started)), seconds=60)
        socket.create_server(("127.0.0.1", site.port)).close()


def test_a_worker_runs_only_while_it_has_work_and_its_queue_is_served_meanwhile(tmp_path):
    soon = (
        "import django; django.setup(); import portal.supervisor.workers as w; w.IDLE_SECONDS['uploads'] = 1"
    )
    program = [sys.executable, "-c", f"{soon}; import portal.cli as c; c.main()"]
    with running_site(tmp_path, program=program, PYTHONPATH=str(CHECKOUT)) as site:
        serve, token = psutil.Process(site.process.pid), site.python(ADMIN_TOKEN).strip()

        def at_rest():
            asked = requests.get(f"{site.url}/api/v1/status/", headers={"Authorization": f"Bearer {token}"})
            served = [queue["workers"] for queue in asked.json()["queues"]]
            return served == [1, 1, 1] and len(serve.children(recursive=True)) == 2

        for side in (64, 65):
            Image.new("RGB", (side, side), "white").save(blank := tmp_path / "blank.png")
            eventually(at_rest)
            assert site.submit(token, blank, "A1")["status"] == "not_assessable"
        serve.children()[0].kill()
        eventually(lambda: "The web server ended" in site.log)
    assert "Traceback" not in site.log and "worker ended" not in site.log


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
