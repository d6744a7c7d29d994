"""Records that only an earlier release could make survive an upgrade and a restore."""

import shutil
import sqlite3
import uuid
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
import requests

from portal.benchmarks.scratch import beside, on_server, scratch_lab
from tests.operations.servers import Postgres
from tests.released import unpack

# The ID, the issuer, the name and the accession. Each pair collides once letter case is folded.
ADDED = [
    ("7", "Hôpital Nord", "Jane Doe", "N-1"),
    ("7", "HÔPITAL NORD", "DOE, Jane", "N-2"),
    ("8", "Hôpital Nord", "Ann Lee", "É-1"),
    ("8", "HÔPITAL NORD", "Bea Five", "é-1"),
]


def copy_row(database, table, **changes):
    row = dict(database.execute(f"SELECT * FROM {table} ORDER BY id DESC").fetchone()) | changes
    del row["id"]
    statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return database.execute(statement, list(row.values())).lastrowid


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """The released lab with the added rows, and its backup. `backup` never migrates."""
    folder = tmp_path_factory.mktemp("older")
    expected = unpack(folder)
    with closing(sqlite3.connect(folder / "data" / "cytodesk.sqlite3")) as database, database:
        database.row_factory = sqlite3.Row
        database.execute("UPDATE accounts_user SET is_admin = true WHERE is_pathologist")
        for identifier, issuer, name, accession in ADDED:
            who = {"identifier": identifier, "issuer": issuer, "name": name}
            patient = copy_row(database, "cases_patient", **who, subject_key=uuid.uuid4().hex)
            copy_row(database, "cases_case", accession=accession, patient_id=patient, image_count=0)
    with scratch_lab(folder) as lab:
        lab.run("backup", folder / "backup")
    yield SimpleNamespace(token=expected["pathologist"], data=folder / "data", backup=folder / "backup")
    shutil.rmtree(folder)


@contextmanager
def opened(way, older, folder):
    if way == "upgraded":
        shutil.copytree(older.data, folder / "data")
        with scratch_lab(folder) as lab:
            yield lab
        return
    with Postgres() as server:
        # In this locale, as in most, PostgreSQL knows the capitals of accented letters.
        on_server(server.url, "CREATE DATABASE lab TEMPLATE template0 LOCALE 'C.UTF-8'")
        with scratch_lab(folder, DATABASE_URL=beside(server.url, "lab")) as lab:
            lab.run("restore", older.backup)
            yield lab


@pytest.fixture(scope="module", params=["upgraded", "restored into PostgreSQL"])
def api(request, older, tmp_path_factory):
    with opened(request.param, older, tmp_path_factory.mktemp("lab")) as lab:
        lab.start("--no-workers")

        def ask(method, path, **fields):
            url, headers = f"{lab.url}/api/v1/{path}", {"Authorization": f"Bearer {older.token}"}
            return requests.request(method, url, headers=headers, json=fields, timeout=120).json()

        yield ask


def test_colliding_records_are_all_kept_and_nothing_new_reaches_the_wrong_one(api):
    cases = api("GET", "cases/?issuer=hôpital nord")["results"][::-1]
    patients = [case["patient"] for case in cases]
    kept = [
        (p["patient_id"], p["issuer"], p["name"], c["accession"])
        for p, c in zip(patients, cases, strict=True)
    ]
    assert kept == ADDED

    def order(accession, patient_id, issuer):
        answer = api("POST", "cases/", accession=accession, patient_id=patient_id, issuer=issuer)
        return answer.get("code") or answer["patient"]

    assert [order(accession, pk, issuer) for pk, issuer, _, accession in ADDED] == patients
    assert order("N-3", "7", "hôpital nord") == order("N-4", "7", "HÔPITAL NORD") == patients[0]
    assert order("N-5", "8", "HÔPITAL NORD") == patients[3]
    assert order("N-6", "8", "hôpital nord") == "ambiguous_patient"
    assert order("É-1", "8", "HÔPITAL NORD") == "other_patient"
    assert order("e\u0301-1", "8", "HÔPITAL NORD") == "ambiguous_case"
    assert api("PATCH", f"cases/{cases[3]['id']}/", hpv="positive")["hpv"] == "positive"

    # An admin puts them right.
    moved = api("POST", f"cases/{cases[1]['id']}/move/", patient_id="7", issuer="Hôpital Nord", reason="Hers")
    assert moved["patient"] == patients[0]
    assert api("PATCH", f"cases/{cases[3]['id']}/", accession="É-1")["code"] == "invalid"
    api("PATCH", f"cases/{cases[2]['id']}/", accession="N-7")
    api("PATCH", f"patients/{patients[2]['id']}/", patient_id="9")
    assert order("É-1", "8", "hôpital nord") == patients[3]
    assert api("POST", "patients/", patient_id="8", issuer="Hôpital Nord")["code"] == "invalid"
    assert api("GET", "patients/?issuer=HÔPITAL NORD")["count"] == 4
