"""Steps that the sign-out tests share. They go through the API, as the report form does."""

import io
import unicodedata
import uuid

from pypdf import PdfReader
from rest_framework.test import APIClient

from portal.accessioning.moving import slide_of
from portal.reports import rescreen
from tests.factories import make_image

SCREENED = {"specimen": "conventional", "adequacy": "satisfactory", "glass_screened": True}
NILM = SCREENED | {"negative": True}
LSIL = SCREENED | {"squamous": "LSIL"}
HSIL = SCREENED | {"squamous": "HSIL"}
UNSATISFACTORY = SCREENED | {"adequacy": "unsatisfactory", "adequacy_reason": "Too few cells"}


def client_of(user):
    client = APIClient()
    client.force_authenticate(user)
    return client


def add_field(case, cells=(), status="assessed", **options):
    return make_image(slide_of(case, ""), cells, status, **options)


def attempt(user, case, step, findings=NILM, **extra):
    case.refresh_from_db()
    body = {"revision": case.revision, "findings": findings, **extra}
    response = client_of(user).post(f"/api/v1/cases/{case.pk}/{step}/", body, format="json")
    case.refresh_from_db()
    return response


def take(user, case, step, findings=NILM, **extra):
    """Take a step that must succeed, acknowledging any concerns. Gives the case's latest report."""
    response = attempt(user, case, step, findings, **extra)
    if response.json().get("code") == "unacknowledged":
        response = attempt(user, case, step, findings, acknowledged=tokens(response), **extra)
    assert response.status_code == 200, response.json()
    return case.reports.first()


def label(user, cell, name):
    body = {"cells": [{"id": cell.pk}], "label": name, "action": uuid.uuid4()}
    response = client_of(user).post("/api/v1/reviews/", body, format="json")
    assert response.status_code == 200, response.json()


def correct(actor, case, **fields):
    response = client_of(actor).patch(f"/api/v1/cases/{case.pk}/", fields, format="json")
    assert response.status_code == 200, response.json()
    case.refresh_from_db()
    return response.json()


def state_of(case):
    case.refresh_from_db()
    return case.state


def tokens(response):
    return [concern["token"] for concern in response.json()["concerns"]]


def codes(response):
    return [concern["code"] for concern in response.json()["concerns"]]


def fix_the_draw(monkeypatch, drawn):
    monkeypatch.setattr(rescreen, "_short_of_quota", lambda reader: False)
    monkeypatch.setattr(rescreen.secrets, "randbelow", lambda sides: 0 if drawn else sides - 1)


def pages_of(pdf):
    return [unicodedata.normalize("NFKC", page.extract_text()) for page in PdfReader(io.BytesIO(pdf)).pages]
