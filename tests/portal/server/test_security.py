import logging
import os
import re
import stat
import subprocess
import sys

from django.conf import settings

from portal.server.data_folder import secret_key
from portal.server.logs import WithoutIdentity
from tests.needs import CHECKOUT
from tests.site import MANAGE


def in_production(tmp_path, *command):
    environment = {**os.environ, "CYTODESK_DATA": str(tmp_path), "CYTODESK_URL": "https://cytodesk.example"}
    environment["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    done = subprocess.run(command, env=environment, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_deployment_checks_are_clean(tmp_path):
    assert "no issues (0 silenced)" in in_production(
        tmp_path, *MANAGE, "check", "--deploy", "--fail-level=WARNING"
    )


def test_a_web_process_never_imports_torch(tmp_path):
    code = "import sys, portal.wsgi, portal.urls; print([m for m in ('torch', 'timm') if m in sys.modules])"
    assert in_production(tmp_path, sys.executable, "-c", code) == "[]\n"


def test_each_installation_makes_and_keeps_its_own_private_key(tmp_path):
    key = secret_key(tmp_path / "one")
    assert key == secret_key(tmp_path / "one") != secret_key(tmp_path / "two")
    assert stat.S_IMODE((tmp_path / "one" / "secret-key").stat().st_mode) == 0o600


def test_pages_are_not_cached_or_framed_and_run_only_our_own_scripts(client_for, admin):
    response = client_for(admin).get("/patients/")
    policy = response["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert "no-store" in response["Cache-Control"]


def test_no_template_has_inline_code_or_an_outside_source():
    banned = re.compile(
        r"<script(?![^>]*(src=|application/json))|<style| style=| on[a-z]+=\"|src=\"(https?:)?//"
    )
    assert [
        path for path in (settings.ASSETS / "templates").rglob("*.html") if banned.search(path.read_text())
    ] == []


def test_a_logged_exception_does_not_quote_the_patient(case):
    try:
        raise ValueError(case.patient.name)
    except ValueError as error:
        arguments = ({"exc": repr(error)},)
        line = logging.LogRecord(
            "celery.app.trace", 40, "", 0, "Task raised %(exc)s", arguments, sys.exc_info()
        )
    text = WithoutIdentity().format(line)
    assert "ValueError" in text and "test_security.py" in text and case.patient.name not in text


def test_the_web_servers_own_log_has_no_query(tmp_path):
    script = """
import sys; sys.stderr = sys.stdout
from gunicorn import config, glogging
log = glogging.Logger(config.Config())
import portal.wsgi
log.error("Error handling request GET %s", "/patients/?search=Test Zoe")
log.warning("Invalid request from ip=127.0.0.1: Invalid HTTP Version: 'Zoe HTTP/1.1'")
"""
    lines = in_production(tmp_path, sys.executable, "-c", script).splitlines()
    assert [line.partition("gunicorn.error: ")[2] for line in lines] == [
        "Error handling request GET /patients/",
        "Invalid request",
    ]


def test_the_documented_proxy_logs_no_url():
    (server,) = re.findall(
        r"```nginx\n(.*?)```", (CHECKOUT / "docs/integration/install.md").read_text(), re.DOTALL
    )
    logs = re.compile(r"\w+_log [^;]+")
    whole_server = server.partition("location")[0]
    assert logs.findall(whole_server) == logs.findall(server) == ["access_log off", "error_log /dev/null"]
