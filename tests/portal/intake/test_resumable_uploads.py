import hashlib
import os
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotations import storage
from annotations.models import Image
from portal.cases.models import Case
from portal.intake import uploads
from portal.intake.models import Piece, Upload
from tests.factories import make_image
from tests.slides import dotted_slide

URL, CUT = "/api/v1/uploads/", 70_000


@pytest.fixture
def data(tmp_path):
    return dotted_slide(tmp_path / "slide.tif").read_bytes().ljust(100_000, b"\0")


@pytest.fixture
def client(client_for, camera):
    return client_for(camera)


def start(client, data, **fields):
    file = {"name": "slide.tif", "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    return client.post(URL, {"accession": "A1", "patient_id": "P1", **file, **fields}, format="json")


def piece(client, upload, offset, data):
    return client.post(
        f"{URL}{upload}/pieces/", {"offset": offset, "piece": SimpleUploadedFile("piece", data)}
    )


def test_an_upload_goes_on_where_it_stopped_and_ends_as_one_image(client, data):
    upload = start(client, data).json()["id"]
    piece(client, upload, 0, data[:CUT])
    assert not Case.objects.exists()
    again = start(client, data)
    assert (again.status_code, again.json()["id"], again.json()["received"]) == (200, upload, CUT)
    for out_of_step in (piece(client, upload, 0, data[:CUT]), client.post(f"{URL}{upload}/finish/")):
        assert (out_of_step.status_code, out_of_step.json()["received"]) == (409, CUT)
    assert piece(client, upload, CUT, data[CUT:] + b"more").status_code == 400
    piece(client, upload, CUT, data[CUT:])
    stored = list(Piece.objects.values_list("file", flat=True))

    first, second = (client.post(f"{URL}{upload}/finish/") for _ in range(2))
    image = Image.objects.get()
    assert [(one.status_code, one.json()["id"]) for one in (first, second)] == [
        (201, image.pk),
        (200, image.pk),
    ]
    assert (image.kind, image.file.read()) == ("slide", data)
    assert not any(map(storage.backend().exists, stored)) and client.get(URL).json()["results"] == []


def test_another_file_case_or_sender_never_shares_an_upload(client, data, client_for, lis):
    others = [{}, {"sha256": "0" * 64}, {"accession": "A2"}]
    ids = [start(client, data, **other).json()["id"] for other in others]
    assert len({*ids, start(client_for(lis), data).json()["id"]}) == 4
    assert piece(client_for(lis), ids[0], 0, data).status_code == 404


def test_what_cannot_succeed_is_refused_before_any_piece(client, data, case, monkeypatch):
    assert start(client, data, accession=case.accession).status_code == 409
    assert start(client, data, size=21 * 10**9).status_code == 413
    monkeypatch.setattr(uploads, "MOST_UNFINISHED", 0)
    assert (start(client, data).status_code, Upload.objects.count()) == (409, 0)


@pytest.mark.parametrize("fault", ["as it was announced", "no longer on the server", "not a JPEG"])
def test_a_bad_upload_is_refused_and_leaves_nothing(client, data, fault):
    data = b"text" if fault == "not a JPEG" else data
    upload = start(client, data).json()["id"]
    piece(client, upload, 0, data[::-1] if "announced" in fault else data)
    stored = Piece.objects.get().file
    if "longer" in fault:
        storage.backend().delete(stored)
    assert fault in client.post(f"{URL}{upload}/finish/").json()["detail"]
    assert not (Upload.objects.exists() or Case.objects.exists() or storage.backend().exists(stored))


def test_an_upload_that_is_left_alone_is_removed(client, data):
    old, new = (start(client, data, accession=name).json()["id"] for name in "AB")
    piece(client, old, 0, data)
    stored = Piece.objects.get().file
    Upload.objects.filter(pk=old).update(touched_at=timezone.now() - timedelta(days=8))
    uploads.sweep(at_start=False)
    assert (Upload.objects.get().pk, storage.backend().exists(stored)) == (new, False)


def test_pieces_that_a_crash_left_are_removed(client, data):
    finished, waiting = (start(client, data, accession=name).json()["id"] for name in "AB")
    for upload in (finished, waiting):
        piece(client, upload, 0, data)
    left, wanted = Piece.objects.order_by("id").values_list("file", flat=True)
    Upload.objects.filter(pk=finished).update(image=make_image())
    uncounted, arriving, ownerless = (f"uploads/{name}" for name in (f"{waiting}-a", f"{waiting}-b", "0-c"))
    for name in (uncounted, arriving, ownerless):
        storage.put(name, [b"piece"])
    for name in (uncounted, wanted):
        os.utime(storage.backend().path(name), (0, 0))

    uploads.sweep(at_start=True)
    names = (left, wanted, uncounted, arriving, ownerless)
    assert [name for name in names if storage.backend().exists(name)] == [wanted, arriving]
