import sqlite3

import psycopg
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection

from annotations.analysis import analysing
from annotations.analysis.images import add_image
from annotations.analysis.leases import MAX_ATTEMPTS
from portal.accessioning.moving import slide_of
from portal.audit.models import Event
from tests.fields import write_field


def disk_is_full(*args, **kwargs):
    cause = psycopg.errors.DiskFull()
    if connection.vendor == "sqlite":
        cause = sqlite3.OperationalError("database or disk is full")
        cause.sqlite_errorcode = sqlite3.SQLITE_FULL
    raise OperationalError(str(cause)) from cause


def test_it_uses_up_none_of_an_image_s_attempts(case, tmp_path, monkeypatch):
    image, _ = add_image(slide_of(case, ""), write_field(tmp_path / "field.jpg", seed=1).read_bytes())
    with monkeypatch.context() as patch:
        patch.setattr(analysing, "record_findings", disk_is_full)
        assert not any(analysing.analyse(image.analysis_id) for _ in range(MAX_ATTEMPTS + 1))
    assert analysing.analyse(image.analysis_id)
    assert case.images().get().status == "assessed"


def test_a_page_opens_if_it_only_reads_and_otherwise_names_the_full_disk(client_for, admin, monkeypatch):
    client = client_for(admin)
    client.raise_request_exception = False
    for table in (Session, Event):
        monkeypatch.setattr(table, "save", disk_is_full)
    assert client.get("/users/").status_code == 200
    response = client.get("/patients/")
    assert response.status_code == 507 and "disk is full" in response.text
