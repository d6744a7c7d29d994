import pytest

from annotations.learning.snapshots import take_snapshot
from annotations.models import Image
from portal.accessioning.moving import slide_of
from portal.audit.models import Event
from portal.cases.models import Case, case_of
from portal.cases.patients import Patient
from tests.factories import confirm, make_image
from tests.portal.forms import fill, fill_and_confirm


@pytest.fixture
def image(case):
    image = make_image(slide_of(case, ""), ["HSIL"])
    confirm(image.cells.get())
    return image


def test_the_subject_key_follows_a_moved_case_and_snapshots_stay(client_for, admin, case, image, make_case):
    right = make_case().patient
    before = take_snapshot()

    fill_and_confirm(
        client_for(admin), f"/cases/{case.pk}/move/", patient_id=right.identifier, reason="Wrong label"
    )

    image = Image.objects.get()
    assert (Case.objects.get(pk=case.pk).patient, image.slide.subject) == (right, right.subject_key)
    assert image.moved
    assert [cell.subject for cell in before.cells.all()] == [case.patient.subject_key]
    assert not take_snapshot().cells.filter(split="validation").exists()
    moves = Event.objects.filter(action__startswith="case.moved")
    assert {(event.patient_id, event.details["reason"]) for event in moves} == {
        (case.patient_id, "Wrong label"),
        (right.pk, "Wrong label"),
    }


def test_a_signed_case_that_is_moved_returns_for_attention(client_for, admin, make_case):
    case = make_case(state=Case.State.SIGNED)
    fields = {"patient_id": "new", "name": "Test Newcomer", "reason": "Wrong label"}
    answer = client_for(admin).post(f"/api/v1/cases/{case.pk}/move/", fields).json()
    assert (answer["state"], answer["patient"]["name"]) == ("attention", "Test Newcomer")


@pytest.mark.parametrize("fields", [{"name": "Test Newcomer", "reason": " "}, {"reason": "A mistyped ID"}])
def test_a_move_needs_a_reason_and_a_real_patient(client_for, admin, case, fields):
    response = client_for(admin).post(f"/api/v1/cases/{case.pk}/move/", {"patient_id": "new", **fields})
    assert response.status_code == 400
    assert Case.objects.get().patient == case.patient


def test_a_moved_image_takes_its_reviews_and_its_rank_along(client_for, admin, case, image, make_case):
    right = make_case(state=Case.State.SIGNED)
    fill_and_confirm(
        client_for(admin), f"/images/{image.pk}/move/", accession=right.accession, reason="Wrong case"
    )

    case.refresh_from_db()
    right.refresh_from_db()
    assert (case.image_count, case.suggestion, case.rank, case.revision) == (0, "", 0, 1)
    assert (right.image_count, right.confirmed, right.state) == (1, "HSIL", "attention")
    assert right.images().get().slide.subject == right.patient.subject_key


def test_an_image_is_not_moved_to_a_case_that_has_it_or_does_not_exist(client_for, admin, image, make_case):
    other = make_case()
    make_image(slide_of(other, "2"), data=image.file.read())
    url = f"/api/v1/images/{image.pk}/move/"

    assert client_for(admin).post(url, {"accession": other.accession, "reason": "Why"}).status_code == 409
    assert (
        client_for(admin).post(url, {"accession": "none", "reason": "Why"}).json()["code"] == "unknown_case"
    )


def test_a_move_names_the_patient_first_and_a_changed_form_asks_again(client_for, admin, case, make_case):
    client, url, (typo, right) = client_for(admin), f"/cases/{case.pk}/move/", (make_case(), make_case())

    asked = fill(client, url, patient_id=typo.patient.identifier, reason="Wrong label")
    assert f"filed under {typo.patient.name}" in asked.text
    asked = fill(client, url, tab=asked, patient_id="new", name="Test Newcomer")
    assert "filed under Test Newcomer" in asked.text
    asked = fill(client, url, tab=asked, patient_id=right.patient.identifier, name="")
    assert Case.objects.get(pk=case.pk).patient == case.patient
    assert Patient.objects.count() == 3 and not Event.objects.filter(action__startswith="case.moved")

    fill(client, url, tab=asked)
    assert Case.objects.get(pk=case.pk).patient == right.patient


def test_a_client_may_say_whose_case_it_means(client_for, admin, case, image, make_case):
    typo, right, url = make_case(), make_case(), f"/api/v1/images/{image.pk}/move/"
    meant = {"patient_id": right.patient.identifier, "reason": "Wrong case"}

    assert client_for(admin).post(url, {"accession": typo.accession, **meant}).status_code == 409
    assert case_of(image) == case
    assert client_for(admin).post(url, {"accession": right.accession, **meant}).status_code == 200
    assert case_of(image) == right


def test_an_image_that_was_set_aside_is_listed_and_comes_back_with_its_label(client_for, admin, case):
    client, image = client_for(admin), make_image(slide_of(case, "B"), ["HSIL"])
    confirm(image.cells.get())
    fill(client, f"/images/{image.pk}/set-aside/", reason="Thought <blurred>")
    Case.objects.update(state=Case.State.SIGNED)
    assert "Thought &lt;blurred&gt;" in client.get("/images/aside/").text
    [row] = client.get("/api/v1/images/aside/").json()["results"]
    assert (row["id"], row["accession"]) == (image.pk, case.accession)

    fill_and_confirm(client, f"/images/{image.pk}/bring-back/", reason="It is sharp")

    case.refresh_from_db()
    assert (case.confirmed, case.image_count, case.state) == ("HSIL", 1, "attention")
    assert case.images().get(held=False).slide.case_link.name == "B"
    assert client.get("/api/v1/images/aside/").json()["results"] == []


def test_it_comes_back_held_if_another_patient_has_the_file(client_for, admin, case, image, make_case):
    client = client_for(admin)
    client.post(f"/api/v1/images/{image.pk}/set-aside/", {"reason": "Not hers"})
    make_image(slide_of(make_case(), ""), data=image.file.read())

    back = {"accession": case.accession, "reason": "Hers after all"}
    assert client.post(f"/api/v1/images/{image.pk}/bring-back/", back).status_code == 200
    assert case.images().get().held
