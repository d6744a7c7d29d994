import hashlib
import io

import pytest
from django.core.files.storage import default_storage
from PIL import Image as Pillow

from annotations.models import Image
from diagnosis.imaging.reading import MAX_BYTES
from portal.accounts.models import Device
from portal.cases.models import Case
from portal.cases.patients import Patient
from tests.factories import png
from tests.portal.uploads import upload


@pytest.fixture
def api(client_for, camera):
    return client_for(camera)


def test_a_new_accession_opens_a_case_whose_patient_is_not_confirmed(api):
    data = png(64, 48)
    response = upload(api, data, patient_id="007")

    assert response.status_code == 201
    result = response.json()
    assert (result["status"], result["suggestion"], result["cells"]) == ("queued", None, [])
    assert (result["width"], result["height"], result["sha256"]) == (64, 48, hashlib.sha256(data).hexdigest())
    assert result["reason"]
    assert api.get(f"/api/v1/images/{result['id']}/").json() == result
    case = Case.objects.get()
    assert (case.patient.identifier, case.patient_confirmed, case.queued_count) == ("007", False, 1)
    image = case.images().get()
    assert image.slide.subject == case.patient.subject_key
    assert default_storage.open(image.file.name).read() == data


def test_a_camera_still_set_to_the_last_patient_is_refused_for_a_known_accession(api, case):
    response = upload(api, accession=case.accession.lower(), patient_id="the last one")

    assert (response.status_code, response.json()["code"]) == (409, "other_patient")
    assert case.patient.name not in response.text and case.patient.identifier not in response.text
    assert (Image.objects.count(), Patient.objects.count()) == (0, 1)


def test_two_hospitals_that_use_one_record_number_have_two_patients(client_for):
    north = client_for(Device.objects.create(name="North camera", issuer="North"))
    upload(north, accession="A1")
    upload(north, accession="A2", issuer="South")
    upload(north, accession="A3", issuer="NORTH")

    assert dict(Case.objects.values_list("accession", "patient__issuer")) == {
        "A1": "North",
        "A2": "South",
        "A3": "North",
    }
    assert Patient.objects.count() == 2
    assert upload(north, accession="A2").status_code == 409


def test_the_same_bytes_for_the_same_case_are_the_same_image(api):
    data = png(64, 48)
    first = upload(api, data)
    revision = Case.objects.get().revision
    again = upload(api, data, name="copy.png", slide="2")

    assert (again.status_code, again.json()["id"]) == (200, first.json()["id"])
    assert Case.objects.get().revision == revision


def test_sending_an_image_again_with_another_scale_corrects_it(api):
    data = png(64, 48)
    first = upload(api, data, microns_per_pixel=0.25).json()
    again = upload(api, data, microns_per_pixel=0.5).json()
    assert (again["id"], again["microns_per_pixel"]) == (first["id"], 0.5)


def test_two_files_of_one_name_are_two_images_and_the_name_is_never_a_path(api):
    name = "Привет é <b>.JPG"
    results = [upload(api, name=name).json() for _ in range(2)]

    assert results[0]["id"] != results[1]["id"]
    assert {result["name"] for result in results} == {name}
    assert all(image.file.name.endswith(image.sha256) for image in Image.objects.all())


def tiff(dpi):
    file = io.BytesIO()
    Pillow.open(io.BytesIO(png(64, 48))).save(file, "TIFF", dpi=(dpi, dpi))
    return file.getvalue()


@pytest.mark.parametrize(
    ("requested", "saved", "dpi", "expected"),
    [
        (0.3, 0.4, 50_800, (0.3, "request")),
        ("", 0.4, 50_800, (0.4, "device")),
        ("", None, 50_800, (0.5, "file")),
        ("", None, 96, (None, None)),
    ],
)
def test_the_scale_comes_from_the_request_then_the_device_then_the_file(
    client_for, requested, saved, dpi, expected
):
    camera = Device.objects.create(name="Scaled", microns_per_pixel=saved)
    result = upload(client_for(camera), tiff(dpi), microns_per_pixel=requested).json()
    assert (result["microns_per_pixel"], result["scale_from"]) == expected


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": b""}, "empty"),
        ({"data": b"Accession,Patient ID"}, "image"),
        ({"data": png()[:400]}, "cut short"),
        ({"name": "A1.mrxs"}, "with its folder"),
        ({"kind": "slide"}, "not a whole slide"),
        ({"kind": "smear"}, "kind"),
        ({"accession": " "}, "accession"),
        ({"patient_id": "1" * 101}, "patient_id"),
        ({"patient_id": "a\0b"}, "patient_id"),
        ({"microns_per_pixel": 40}, "microns_per_pixel"),
        ({"microns_per_pixel": "nan"}, "microns_per_pixel"),
        ({"query": "?wait=soon"}, "wait"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause_and_leaves_nothing(api, fields, cause):
    response = upload(api, **fields)

    assert response.status_code == 400
    assert cause in response.json()["detail"]
    assert not Patient.objects.exists()


def test_a_body_past_the_limit_is_refused_unread(api):
    response = api.post("/api/v1/images/", {}, CONTENT_LENGTH=str(2 * MAX_BYTES))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")


def test_a_chunked_body_is_refused_with_that_cause(api):
    response = api.post("/api/v1/images/", {}, HTTP_TRANSFER_ENCODING="chunked")
    assert "Content-Length" in response.json()["detail"]


def test_a_device_reads_only_what_it_sent(api, client_for, lis, cytotech):
    url = f"/api/v1/images/{upload(api).json()['id']}/"

    assert client_for(lis).get(url).status_code == 404
    assert client_for(lis).get("/api/v1/images/").json()["results"] == []
    assert client_for(cytotech).get(url).status_code == 200
    assert api.get("/api/v1/images/?accession=a1&status=queued").json()["count"] == 1


def test_an_image_makes_open_forms_stale_and_returns_a_signed_case(api, make_case):
    case = make_case(state=Case.State.SIGNED)
    upload(api, accession=case.accession, patient_id=case.patient.identifier)

    case.refresh_from_db()
    assert (case.state, case.revision, case.patient_confirmed) == (Case.State.ATTENTION, 1, True)
