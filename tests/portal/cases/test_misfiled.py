import pytest

from annotations.models import Image
from annotations.snapshots import take_snapshot
from portal.audit.models import Event
from portal.cases.models import Case
from portal.cases.moving import slide_of
from tests.factories import confirm, make_image
from tests.portal.forms import fill


@pytest.fixture
def image(case):
    image = make_image(slide_of(case, ""), ["HSIL"])
    confirm(image.cells.get())
    return image


def test_the_subject_key_follows_a_moved_case_and_snapshots_stay(client_for, admin, case, image, make_case):
    right = make_case().patient
    before = take_snapshot()

    fill(client_for(admin), f"/cases/{case.pk}/move/", patient_id=right.identifier, reason="Wrong label")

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
    fill(client_for(admin), f"/images/{image.pk}/move/", accession=right.accession, reason="Wrong case")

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
