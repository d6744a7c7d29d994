import errno
import sqlite3
from datetime import timedelta

import psycopg
import pytest
from django.db import OperationalError
from django.utils import timezone

from annotations import storage
from annotations.errors import StorageDown
from annotations.models import Image
from portal.celery import QUEUES
from portal.status import report
from portal.status.heartbeat import HeartbeatWriter
from portal.status.models import Heartbeat
from tests.desk import file_image
from tests.portal.uploads import upload


@pytest.fixture
def status(client_for, admin, monkeypatch):
    monkeypatch.setattr(report, "LOW_DISK_BYTES", 100)
    for queue in QUEUES:
        HeartbeatWriter(queue).beat()
    return lambda: client_for(admin).get("/api/v1/status/").json()


def test_waiting_work_is_counted_and_is_no_problem(status, case):
    file_image(case, status="queued")
    found = status()
    assert found["problems"] == []
    assert [(queue["name"], queue["waiting"], queue["workers"]) for queue in found["queues"]] == [
        ("uploads", 1, 1),
        ("slides", 0, 1),
        ("training", 0, 1),
    ]


def test_each_trouble_gets_a_sentence_and_no_patient_is_named(status, case, client_for, admin):
    Image.objects.filter(pk=file_image(case).pk).update(held=True)
    storage.backend().delete(file_image(case, status="failed").file.name)
    Heartbeat.objects.filter(queue="slides").update(seen_at=timezone.now() - timedelta(minutes=1))
    Heartbeat.objects.filter(queue="training").update(machine="annex", disk_free=99, version="0")

    problems = status()["problems"]

    assert problems == [
        "The file storage cannot be reached, or lacks the newest image.",
        "No worker is serving the slides queue.",
        "Some workers run another release of Cytodesk than the site does.",
        "annex has only 99\xa0bytes free.",
        "1 image has failed.",
        "1 image is held until an admin has looked.",
    ]
    page = client_for(admin).get("/status/").text
    assert all(words in page for words in (*problems, "Silent", "no backup"))
    assert case.accession not in page


def caused_by(cause, **attributes):
    vars(cause).update(attributes)
    error = OperationalError()
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "answer"),
    [
        (OSError(errno.ENOSPC, ""), (507, "disk_full")),
        (caused_by(psycopg.errors.DiskFull()), (507, "disk_full")),
        (caused_by(sqlite3.OperationalError(), sqlite_errorcode=sqlite3.SQLITE_FULL), (507, "disk_full")),
        (caused_by(psycopg.errors.AdminShutdown()), (503, "database_down")),
        (StorageDown(), (503, "storage_down")),
        (KeyError(), (500, "server_error")),
    ],
)
def test_an_upload_that_cannot_be_saved_is_told_why(client_for, camera, monkeypatch, error, answer):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(type(storage.backend()), "adopt", fail)
    client = client_for(camera)
    client.raise_request_exception = False
    response = upload(client)
    assert (response.status_code, response.json()["code"]) == answer
    assert not Image.objects.exists()
