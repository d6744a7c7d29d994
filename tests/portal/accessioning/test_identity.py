"""One patient is one record, and one accession one case, whichever door and database."""

from datetime import date
from unicodedata import normalize

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.accessioning.moving import slide_of
from portal.cases.models import Case
from portal.cases.patients import Patient
from tests.factories import make_image, png
from tests.portal.forms import fill
from tests.portal.reports.bench import NILM, take
from tests.portal.uploads import upload

JANE = {"name": "Jane Doe", "birth_date": "1980-02-01"}
SPELLINGS = [
    ("Hôpital Nord", "HÔPITAL NORD"),
    ("Hôpital Nord", normalize("NFD", "hôpital\xa0 nord")),
    ("Große Straße", "GROSSE STRASSE"),
    ("Kadıköy Şişli", "KADIKÖY ŞİŞLİ"),
    ("Νοσοκομείο Αθηνάς", "ΝΟΣΟΚΟΜΕΊΟ ΑΘΗΝΆΣ"),
    ("Ｃ－１", "c-1"),
]


@pytest.fixture
def client(client_for, admin):
    return client_for(admin)


def order(client, **fields):
    return client.post("/api/v1/cases/", {"accession": "A1", "patient_id": "P1", **fields}, format="json")


def in_a_list(client, **fields):
    fields = {"accession": "A1", "patient_id": "P1", **fields}
    text = ",".join(fields) + "\n" + ",".join(f'"{value}"' for value in fields.values())
    return client.post("/api/v1/cases/import/", {"file": SimpleUploadedFile("list.csv", text.encode())})


def in_pieces(client, **fields):
    data = png(64, 48)
    fields = {"accession": "A1", "patient_id": "P1", "name": "a.png", "size": len(data), **fields}
    started = client.post("/api/v1/uploads/", fields, format="json")
    if started.status_code >= 400:
        return started
    url = f"/api/v1/uploads/{started.json()['id']}"
    client.post(f"{url}/pieces/", {"offset": 0, "piece": SimpleUploadedFile("piece", data)})
    return client.post(f"{url}/finish/")


DOORS = [order, in_a_list, upload, in_pieces]


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(("first", "second"), SPELLINGS)
def test_an_issuer_and_an_accession_are_one_however_they_are_spelt(client, door, first, second):
    order(client, issuer=first, accession=first)

    assert door(client, issuer=second, accession="A2").status_code in (200, 201)
    assert door(client, issuer=second, accession=second).status_code in (200, 201)
    assert door(client, patient_id="P2", accession=second).status_code in (400, 409)

    assert [patient.issuer for patient in Patient.objects.all()] == [first]
    assert {case.accession for case in Case.objects.all()} == {first, "A2"}


def test_accents_tell_issuers_apart_and_an_id_keeps_its_case_but_not_its_unicode_form(client):
    ids = [("Nörd", "É1"), ("Nord", "É1"), ("Nord", "é1"), ("Nord", normalize("NFD", "É1"))]
    found = [
        order(client, accession=f"A{n}", issuer=issuer, patient_id=pk).json()["patient"]["id"]
        for n, (issuer, pk) in enumerate(ids)
    ]
    assert len(set(found)) == 3 and found[1] == found[3]


def test_a_device_s_issuer_is_folded_too(client, client_for, camera):
    order(client, issuer="Hôpital Nord")
    camera.issuer = "HÔPITAL NORD"
    camera.save()
    assert upload(client_for(camera)).status_code == 201
    assert Patient.objects.count() == 1


def test_filters_find_any_spelling(client, pathologist, make_case):
    case = make_case(accession="É-1", patient=Patient.objects.create(identifier="7", issuer="Hôpital Nord"))
    make_case()
    make_image(slide_of(case, ""), ["NILM"])
    take(pathologist, case, "sign", NILM)
    asked = [(path, "issuer", "HÔPITAL NORD") for path in ("patients", "cases", "reports")]
    asked += [(path, "accession", normalize("NFD", "é-1")) for path in ("cases", "images", "reports")]

    for path, field, text in asked:
        assert client.get(f"/api/v1/{path}/", {field: text}).json()["count"] == 1, (path, field)
    assert client.get("/api/v1/audit/", {"search": "é-1"}).json()["count"]


def test_moves_find_any_spelling(client, make_case):
    right = make_case(accession="É-1", patient=Patient.objects.create(identifier="7", issuer="Hôpital Nord"))
    wrong = make_case()
    image = make_image(slide_of(wrong, ""))

    client.post(f"/api/v1/images/{image.pk}/move/", {"accession": "é-1", "reason": "Why"})
    to = {"patient_id": "7", "issuer": "HÔPITAL NORD", "reason": "Why"}
    client.post(f"/api/v1/cases/{wrong.pk}/move/", to)

    assert right.images().get() == image and right.patient.cases.count() == 2


def test_no_edit_makes_a_second_spelling(client, make_case):
    make_case(accession="É-1", patient=Patient.objects.create(identifier="7", issuer="Hôpital Nord"))
    other, again = make_case(), {"patient_id": "7", "issuer": "HÔPITAL NORD"}

    assert client.post("/api/v1/patients/", again).status_code == 400
    assert client.patch(f"/api/v1/patients/{other.patient_id}/", again).status_code == 400
    assert client.patch(f"/api/v1/cases/{other.pk}/", {"accession": "é-1"}).status_code == 400
    assert "Another case has" in fill(client, f"/cases/{other.pk}/edit/", accession="é-1").text
    assert "Another patient has" in fill(client, "/patients/new/", identifier="7", issuer="HÔPITAL NORD").text


def test_a_corrected_spelling_is_found_and_frees_the_old_one(client):
    case = order(client, accession="É-1", issuer="Nord").json()
    client.patch(f"/api/v1/cases/{case['id']}/", {"accession": "Ü-1"})
    client.patch(f"/api/v1/patients/{case['patient']['id']}/", {"issuer": "Süd"})

    assert order(client, accession="ü-1", issuer="SÜD").json()["id"] == case["id"]
    assert order(client, accession="É-1", issuer="Nord").status_code == 201


@pytest.mark.parametrize("door", [order, upload, in_pieces])
@pytest.mark.parametrize("field", ["accession", "patient_id", "issuer"])
def test_a_control_character_in_an_identifier_is_refused(client, door, field):
    order(client, **{field: "A B"})
    for control in "\r\n\x1b\t\x7f\x85\u2028\u202e\u200b":
        answer = door(client, **{field: f"A{control}B"})
        assert (answer.status_code, list(answer.json()["fields"])) == (400, [field]), repr(control)
    assert (Patient.objects.count(), Case.objects.get().image_count) == (1, 0)


@pytest.mark.parametrize("bad", ["A\r\nB", "A\x1b[2JB"])
def test_edits_moves_lists_and_pages_refuse_control_characters_too(client, case, bad):
    patient, new = f"/api/v1/patients/{case.patient_id}/", {"name": "New", "reason": "Why"}
    answers = [
        *(client.patch(patient, {field: bad}) for field in ("patient_id", "issuer", "name")),
        client.post("/api/v1/patients/", {"patient_id": bad}),
        client.patch(f"/api/v1/cases/{case.pk}/", {"accession": bad}),
        client.post(f"/api/v1/cases/{case.pk}/move/", {"patient_id": bad, **new}),
        client.post(f"/api/v1/cases/{case.pk}/move/", {"patient_id": "9", "issuer": bad, **new}),
        upload(client, slide=bad),
        *(in_a_list(client, **{field: bad}) for field in ("accession", "patient_id", "issuer")),
    ]
    assert [answer.status_code for answer in answers] == [400] * len(answers)
    assert "control character" in fill(client, "/cases/new/", accession="A1", patient_id=bad).text
    assert "control character" in fill(client, "/patients/new/", identifier=bad).text
    assert (Patient.objects.count(), Case.objects.count()) == (1, 1)


@pytest.mark.parametrize("door", [order, in_a_list])
@pytest.mark.parametrize(
    ("known", "sent"), [("004217", "4217"), ("4217", "004217"), ("AB-0042", "ab42"), ("00", "0")]
)
@pytest.mark.parametrize("who", [JANE, {"name": "DOE, Jane"}, {"birth_date": "1980-02-01"}])
def test_an_id_written_another_way_makes_no_second_patient(client, door, known, sent, who):
    order(client, patient_id=known, **JANE)

    answer = door(client, accession="A2", patient_id=sent, **who)

    assert answer.status_code in (400, 409) and f"Use {known}." in answer.text
    assert Patient.objects.count() == 1


def test_nor_does_adding_naming_or_moving_to_such_a_patient(client, case):
    order(client, patient_id="004217", **JANE)
    answers = [
        client.post("/api/v1/patients/", {"patient_id": "4217", **JANE}),
        client.post(f"/api/v1/cases/{case.pk}/move/", {"patient_id": "4217", "reason": "Why", **JANE}),
    ]
    upload(client, accession="A2", patient_id="4217")
    answers.append(order(client, accession="A2", patient_id="4217", **JANE))
    assert [answer.json()["code"] for answer in answers] == ["similar_patient"] * 3


def test_another_person_may_have_a_similar_id(client):
    order(client, patient_id="004217", **JANE)
    answer = in_a_list(client, accession="A2", patient_id="4217", name="Ann Lee", birth_date="1990-01-01")
    assert answer.json()["rows"][0] | {"line": 0} == {
        "line": 0,
        "accession": "A2",
        "outcome": "new",
        "notes": [],
    }


@pytest.mark.parametrize(
    "row",
    [{"patient_id": "4217"}, {"patient_id": "9", **JANE}, {"patient_id": "004217", "issuer": "N", **JANE}],
)
def test_a_new_patient_who_may_be_on_record_is_pointed_out(client, row):
    order(client, patient_id="004217", **JANE)

    [note] = in_a_list(client, accession="A2", **row).json()["rows"][0]["notes"]

    assert "Jane Doe (ID 004217, born 01 Feb 1980)" in note
    case = Case.objects.get(accession="A2")
    for url in (case.get_absolute_url(), case.patient.get_absolute_url()):
        assert "may be the same patient" in client.get(url).text


@pytest.mark.parametrize("field", ["collected_on", "last_period", "received_at"])
def test_a_date_before_birth_is_refused(client, field):
    early = {field: "1980-01-31T12:00" if field == "received_at" else "1980-01-31"}
    assert list(order(client, **JANE, **early).json()["fields"]) == [field]
    assert "before her birth" in in_a_list(client, **JANE, **early).text
    assert (
        "before her birth" in fill(client, "/cases/new/", accession="A", patient_id="1", **JANE, **early).text
    )
    assert not Patient.objects.exists()

    case = order(client, **JANE).json()
    assert client.patch(f"/api/v1/cases/{case['id']}/", early).status_code == 400
    assert "before her birth" in fill(client, f"/cases/{case['id']}/edit/", **early).text


def test_a_birth_after_a_collection_is_refused_whichever_comes_last(client):
    case = order(client, collected_on="1979-05-05").json()
    order(client, accession="A2", patient_id="P2", **JANE)
    answers = [
        client.patch(f"/api/v1/patients/{case['patient']['id']}/", JANE),
        order(client, accession="A3", **JANE),
        client.post(f"/api/v1/cases/{case['id']}/move/", {"patient_id": "P2", "reason": "Why"}),
    ]
    assert [(answer.status_code, "05 May 1979" in answer.text) for answer in answers] == [(400, True)] * 3


def test_what_older_rules_let_in_does_not_keep_out_a_late_result(client, make_case):
    patient = Patient.objects.create(identifier="A\x1bB", birth_date=date(1980, 2, 1))
    case = make_case(accession="A\x1bB", patient=patient, collected_on=date(1970, 1, 1))

    assert client.patch(f"/api/v1/cases/{case.pk}/", {"hpv": "positive"}).status_code == 200
    assert client.patch(f"/api/v1/patients/{patient.pk}/", {"name": "Jane Doe"}).status_code == 200
    assert client.patch(f"/api/v1/patients/{patient.pk}/", {"patient_id": "AB"}).status_code == 200
