"""An admin who reads sees no more through a device's token than she does herself."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from portal.accounts.tokens import issue_token
from portal.reports.second_opinions import ask
from tests.factories import png
from tests.portal.accounts.test_logins import secret_in
from tests.portal.reports.bench import HSIL, add_field, take


@pytest.fixture
def reading_admin(second_pathologist):
    second_pathologist.is_admin = True
    second_pathologist.save()
    return second_pathologist


def carrying(token):
    return APIClient(headers={"Authorization": f"Bearer {token}"})


def sees(client, report):
    doors = [f"/api/v1/reports/{report.pk}/{form}" for form in ("", "pdf/", "fhir/")]
    lists = [client.get(f"/api/v1/reports/{name}").json()["results"] for name in ("", "feed/")]
    return {client.get(door).status_code == 200 for door in doors} | set(map(bool, lists))


def test_a_lis_token_is_blind_wherever_its_issuer_is(
    client_for, admin, reading_admin, pathologist, lis, case
):
    before = carrying(issue_token(reading_admin, lis))
    add_field(case, ["HSIL"])
    report = take(pathologist, case, "sign", HSIL)
    ask(pathologist, case, reading_admin.pk)
    page = client_for(reading_admin).post(f"/devices/{lis.pk}/tokens/")
    after = carrying(secret_in(page))

    assert sees(before, report) == sees(after, report) == {False}
    assert sees(client_for(lis), report) == sees(carrying(issue_token(admin, lis)), report) == {True}
    assert "blind wherever you are" in page.text

    take(reading_admin, case, "second-opinion", HSIL)
    assert sees(before, report) == sees(after, report) == {True}


def test_a_camera_s_token_hides_the_suggestion_too(client_for, reading_admin, pathologist, camera, case):
    data = png()
    image = add_field(case, ["HSIL"], data=data)
    ask(pathologist, case, reading_admin.pk)

    def suggestion(client):
        file = SimpleUploadedFile("field.png", data)
        form = {"file": file, "accession": case.accession, "patient_id": case.patient.identifier}
        answer = client.post("/api/v1/images/", form).json()
        assert answer["id"] == image.pk
        return answer["suggestion"]

    assert suggestion(carrying(issue_token(reading_admin, camera))) is None
    assert suggestion(client_for(camera)) == "HSIL"


def test_she_cannot_lift_her_blind_by_dropping_her_own_role(client_for, reading_admin, pathologist, case):
    ask(pathologist, case, reading_admin.pk)
    url = f"/api/v1/users/{reading_admin.pk}/"
    assert client_for(reading_admin).patch(url, {"is_pathologist": False}, format="json").status_code == 409


def test_the_status_page_says_when_a_feed_waits_for_her(client_for, reading_admin, pathologist, lis, case):
    def problems():
        return " ".join(client_for(reading_admin).get("/api/v1/status/").json()["problems"])

    issue_token(reading_admin, lis)
    add_field(case, ["HSIL"])
    ask(pathologist, case, reading_admin.pk)
    assert "hidden from" not in problems()
    take(pathologist, case, "sign", HSIL)
    assert f"A report is hidden from LIS, and its feed waits there, until {reading_admin}" in problems()
