"""A running lab as its users meet it, with a direct look at its database for what they cannot see."""

import itertools
import sqlite3
import threading
import uuid
from contextlib import closing, contextmanager, suppress

import psutil
import psycopg
import requests

from tests.fields import write_field
from tests.operations.servers import eventually

QUICK = {"CYTODESK_LEASE_SECONDS": "6", "CYTODESK_SWEEP_SECONDS": "1"}
QUEUES = ("--queues", "uploads", "slides")
REGIONS = (
    "SELECT r.status, r.attempts FROM annotations_region r JOIN annotations_analysis a "
    'ON a.id = r.analysis_id WHERE image_id = {} ORDER BY top, "left"'
)
_numbers = itertools.count(1)


def add_one_who_may_do_everything():
    from portal.accounts.models import User
    from portal.accounts.tokens import issue_token

    user = User.objects.create(username="alone", name="Lone Pathologist", is_admin=True, is_pathologist=True)
    return issue_token(user, user)


class Lab:
    def __init__(self, web, workers, token):
        self.web, self.workers, self.token = web, workers, token

    def ask(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        return requests.request(
            method, f"{self.web.url}/api/v1/{path}", headers=headers, timeout=240, **options
        )

    def get(self, path):
        return _json(self.ask("GET", path))

    def post(self, path, **options):
        return _json(self.ask("POST", path, **options))

    def database(self):
        if url := self.web.environment.get("DATABASE_URL"):
            return closing(psycopg.connect(url, autocommit=True))
        return closing(sqlite3.connect(self.web.folder / "data" / "cytodesk.sqlite3", timeout=60))

    def sql(self, query):
        with self.database() as database:
            return database.execute(query).fetchall()

    def offer(self, file):
        """All cases are one patient's, so that the same file may be sent again and not be held."""
        return self.ask("POST", "images/", files={"file": file.read_bytes()}, data=_new_case())

    def new_field(self):
        number = next(_numbers)
        return write_field(self.web.folder / f"field-{number}.jpg", seed=number)

    def send(self, file):
        return _json(self.offer(file))["id"]

    def send_in_pieces(self, file):
        data = file.read_bytes()
        upload = self.post("uploads/", json={"name": file.name, "size": len(data), **_new_case()})["id"]
        for start, end in itertools.pairwise((0, len(data) // 2, len(data))):
            self.post(f"uploads/{upload}/pieces/", data={"offset": start}, files={"piece": data[start:end]})
        return self.post(f"uploads/{upload}/finish/")["id"]

    def result(self, image):
        """Waits for the analysis, and for the case's place in the worklist to follow it."""
        waiting = f"SELECT 1 FROM annotations_analysis WHERE image_id = {image} AND status = 'queued'"
        try:
            eventually(lambda: not self.sql(waiting))
            eventually(
                lambda: (
                    not self.sql(
                        f"SELECT 1 FROM cases_case WHERE queued_count > 0 AND id = {self.case_of(image)}"
                    )
                )
            )
        except AssertionError as error:
            raise AssertionError(self.workers.log) from error
        return self.get(f"images/{image}/")

    def case_of(self, image):
        query = "SELECT case_id FROM cases_caseslide JOIN annotations_image i USING (slide_id) WHERE i.id = "
        return self.sql(f"{query}{image}")[0][0]

    def findings(self, image):
        """Every prediction that was ever stored for the image, so one that is doubled shows."""
        result = self.result(image)
        cells = self.sql(
            "SELECT x, y, p.label FROM annotations_cell c LEFT JOIN annotations_prediction p "
            f"ON p.cell_id = c.id WHERE image_id = {image} ORDER BY x, y"
        )
        return result["status"], result["suggestion"], result["reason"], result["model"], cells

    def regions(self, image):
        return self.sql(REGIONS.format(image))

    def await_mid_slide(self, image):
        """Until one region is stored, another is being examined, and more are waiting."""
        wanted = {("done", 1), ("queued", 1), ("queued", 0)}
        with self.database() as database:
            eventually(lambda: set(database.execute(REGIONS.format(image))) >= wanted, every=0.03)

    def worker(self, queue):
        """A killed worker's heartbeat stays behind, so only our own living processes count."""

        def living():
            pids = self.sql(f"SELECT pid FROM status_heartbeat WHERE queue = '{queue}'")
            return [child for child in psutil.Process().children(recursive=True) if (child.pid,) in pids]

        return eventually(living)[0]

    @contextmanager
    def paused(self, queue):
        """So that work can be queued before the worker sees any."""
        worker = self.worker(queue)
        with self.database() as database:
            if isinstance(database, sqlite3.Connection):
                database.execute("BEGIN IMMEDIATE")  # or it might be paused with the write lock
            worker.suspend()
        try:
            yield
        finally:
            worker.resume()

    @contextmanager
    def someone_reviewing(self, cell):
        """Reviews arrive before, during and after the block. Each acknowledged one must be there, once."""
        acknowledged, leaving = [], threading.Event()

        def review():
            for label in itertools.cycle(("HSIL", "LSIL")):
                body = {"action": str(uuid.uuid4()), "cells": [{"id": cell}], "label": label}
                with suppress(requests.RequestException):
                    if self.ask("POST", "reviews/", json=body).ok:
                        acknowledged.append((body["action"], label))
                if leaving.wait(0.4):
                    return

        reader = threading.Thread(target=review)
        reader.start()
        try:
            eventually(lambda: acknowledged)
            yield
            before = len(acknowledged)
            eventually(lambda: len(acknowledged) > before)
        finally:
            leaving.set()
            reader.join()
        rows = self.sql(f"SELECT action, label FROM annotations_review WHERE cell_id = {cell} ORDER BY id")
        stored = [(str(uuid.UUID(str(action))), label) for action, label in rows]
        assert [review for review in stored if review in acknowledged] == acknowledged
        assert self.sql(f"SELECT label FROM annotations_cell WHERE id = {cell}") == [(stored[-1][1],)]


def _new_case():
    return {"accession": f"FAULT-{next(_numbers)}", "patient_id": "P1"}


def _json(response):
    assert response.ok, response.text
    return response.json()
