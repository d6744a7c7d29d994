import uuid
from datetime import date

import pytest
from django.core.exceptions import PermissionDenied

from annotations.models import Analysis
from annotations.review import reviewing
from portal.accessioning.moving import move_case
from portal.accessioning.orders import confirm_patient
from portal.accessioning.ranking import refresh_rank
from portal.audit.models import Event
from portal.cases.patients import Patient
from portal.intake.submitting import submit
from portal.reports.findings import Findings
from portal.reports.signout import take_step
from portal.reports.steps import Step
from tests.factories import UNCERTAIN, confirm, png
from tests.portal.reports.bench import (
    HSIL,
    LSIL,
    NILM,
    UNSATISFACTORY,
    add_field,
    attempt,
    client_of,
    codes,
    fix_the_draw,
    take,
    tokens,
)

pytestmark = pytest.mark.usefixtures("no_pdf")


def send_image(camera, case):
    return submit(
        camera, data=png(), name="a.png", accession=case.accession, patient_id=case.patient.identifier
    )


def test_a_cytotechnologist_refers_and_a_pathologist_signs(case, cytotech, pathologist):
    assert take(cytotech, case, "refer", HSIL, reason="See the first row") is None
    assert case.state == "referred"
    standing = client_of(pathologist).get(f"/api/v1/cases/{case.pk}/sign-out/").json()
    assert standing["steps"] == ["sign"]
    assert [(one["result"], one["reason"]) for one in standing["opinions"]] == [("HSIL", "See the first row")]

    report = take(pathologist, case, "sign", HSIL)
    assert (case.state, report.result, report.version) == ("signed", "HSIL", 1)
    assert (report.content["screened_by"], report.content["signed_by"]) == (cytotech.name, pathologist.name)
    actions = Event.objects.filter(case_id=case.pk).values_list("action", flat=True)
    assert {"case.referred", "report.signed"} <= set(actions)


def test_an_undecided_reader_may_refer_but_not_with_a_contradiction(case, cytotech):
    assert attempt(cytotech, case, "refer", NILM | LSIL).status_code == 400
    assert attempt(cytotech, case, "refer", {}).json()["state"] == "referred"


@pytest.mark.parametrize("findings", [LSIL, UNSATISFACTORY, NILM | {"changes": ["reactive"]}])
def test_a_cytotechnologist_releases_only_plain_negatives(case, cytotech, findings, monkeypatch):
    fix_the_draw(monkeypatch, drawn=False)
    assert "Only a plain negative" in attempt(cytotech, case, "release", findings).json()["detail"]
    assert take(cytotech, case, "release", NILM).content["signed_as"] == "Cytotechnologist"


def test_a_referred_case_cannot_be_released(case, cytotech, rescreener):
    take(cytotech, case, "refer", LSIL)
    assert attempt(rescreener, case, "release").json()["code"] == "not_now"


def test_the_function_itself_checks_the_role(case, admin, cytotech):
    for user in (admin, cytotech):
        with pytest.raises(PermissionDenied):
            take_step(user, case, Step.SIGN, revision=0, findings=Findings(**NILM))


def test_a_misspelt_finding_is_refused_not_dropped(case, pathologist):
    response = attempt(pathologist, case, "sign", NILM | {"glandullar": "AIS"})
    assert (response.status_code, case.state) == (400, "open")
    assert "glandullar" in response.json()["detail"]


def test_no_signing_until_the_patient_is_confirmed(camera, pathologist, cytotech):
    case = submit(camera, data=png(), name="a.png", accession="NEW", patient_id="last patient").case
    for user, step in ((pathologist, "sign"), (cytotech, "release")):
        assert "patient is not confirmed" in attempt(user, case, step).json()["detail"]
    confirm_patient(pathologist, case)
    assert take(pathologist, case, "sign", LSIL).result == "LSIL"


def test_endometrial_cells_go_by_the_age_at_collection(make_case, pathologist):
    patient = Patient.objects.create(identifier="1", birth_date=date(1975, 6, 15))
    for day, status in ((14, 400), (15, 200)):
        case = make_case(patient=patient, collected_on=date(2020, 6, day))
        assert attempt(pathologist, case, "sign", NILM | {"endometrial_cells": True}).status_code == status


def test_of_two_signers_the_second_is_told_and_keeps_the_draft(case, pathologist, second_pathologist):
    url, late = f"/api/v1/cases/{case.pk}/draft/", client_of(second_pathologist)
    typed = HSIL | {"comment": "Long in the writing"}
    late.put(url, {"version": 0, "findings": typed}, format="json")
    take(pathologist, case, "sign", LSIL)

    for user in (second_pathologist, pathologist):  # the latter is a double click
        response = attempt(user, case, "sign", typed, revision=0)
        assert (response.status_code, response.json()["code"]) == (409, "stale")
    assert [report.result for report in case.reports.all()] == ["LSIL"]
    assert late.get(url).json()["findings"]["comment"] == "Long in the writing"


def test_a_draft_is_private_checked_and_safe_from_a_stale_tab(case, pathologist, cytotech):
    url, client = f"/api/v1/cases/{case.pk}/draft/", client_of(pathologist)
    saved = client.put(url, {"version": 0, "findings": NILM | LSIL}, format="json").json()
    assert saved["contradictions"] == ["A negative report cannot also name an abnormality."]
    assert client.put(url, {"version": 0, "findings": {}}, format="json").status_code == 409
    assert client.get(url).json()["findings"]["squamous"] == "LSIL"
    assert client_of(cytotech).get(url).json()["findings"]["squamous"] == ""
    take(pathologist, case, "sign", LSIL)
    assert not case.drafts.exists()


def test_an_image_that_arrives_while_the_report_is_open_stops_the_signature(case, pathologist, camera):
    seen = case.revision
    send_image(camera, case)
    assert attempt(pathologist, case, "sign", LSIL, revision=seen).json()["code"] == "stale"
    assert not case.reports.exists()


def test_an_image_that_arrives_after_signing_brings_the_case_back(case, pathologist, camera):
    take(pathologist, case, "sign")
    send_image(camera, case)
    refused = attempt(pathologist, case, "uphold")
    assert (case.state, codes(refused)) == ("attention", ["queued_images"])
    take(pathologist, case, "uphold")
    assert (case.state, case.reports.count()) == ("signed", 1)


def test_a_report_on_the_wrong_patient_must_be_amended(case, make_case, admin, pathologist):
    first, right = take(pathologist, case, "sign"), make_case().patient
    move_case(admin, case, patient_id=right.identifier, reason="Misfiled")
    assert attempt(pathologist, case, "uphold").json()["code"] == "identity_changed"
    second = take(pathologist, case, "amend", reason="Wrong patient")
    assert second.content["patient"]["name"] == right.name != first.content["patient"]["name"]


@pytest.mark.parametrize(
    ("cells", "status", "label", "code"),
    [
        (["NILM"], "assessed", "HSIL", "abnormal_cells"),
        (["NILM"], "assessed", "abnormal", "abnormal_cells"),
        (["LSIL"], "assessed", None, "unreviewed_cells"),
        ([UNCERTAIN], "assessed", None, "unreviewed_cells"),
        (["LSIL"], "assessed", "unsure", "unsure_cells"),
        ([], "queued", None, "queued_images"),
        ([], "failed", None, "failed_images"),
        ([], "not_assessable", None, "not_assessable_images"),
    ],
)
def test_nilm_needs_each_concern_acknowledged(case, pathologist, cells, status, label, code):
    image = add_field(case, cells, status)
    if label:
        confirm(image.cells.get(), label, pathologist)
    refused = attempt(pathologist, case, "sign")
    assert (refused.status_code, codes(refused), case.state) == (409, [code], "open")
    assert attempt(pathologist, case, "sign", acknowledged=tokens(refused)).status_code == 200
    assert list(Event.objects.get(action="report.signed").details["acknowledged"]) == [code]


def test_reviewing_clears_the_concerns(case, pathologist):
    confirm(add_field(case, ["LSIL", "NILM"]).cells.first(), "NILM", pathologist)
    blurred = add_field(case, status="not_assessable")
    reviewing.label_image(image=blurred, label="NILM", reader=pathologist.pk, action=uuid.uuid4())
    assert attempt(pathologist, case, "sign").status_code == 200


def test_an_acknowledgement_does_not_cover_a_later_cell(case, pathologist):
    add_field(case, ["ASC-US"])
    seen = tokens(attempt(pathologist, case, "sign"))
    add_field(case, ["HSIL"])
    assert attempt(pathologist, case, "sign", acknowledged=seen).json()["code"] == "unacknowledged"


def test_a_report_milder_than_its_cells_is_stopped(case, cytotech, pathologist):
    confirm(add_field(case, ["HSIL"]).cells.get(), "HSIL", cytotech)
    assert attempt(cytotech, case, "release").json()["code"] == "must_refer"
    assert (
        "makes the specimen satisfactory"
        in attempt(pathologist, case, "sign", UNSATISFACTORY).json()["detail"]
    )
    assert codes(attempt(pathologist, case, "sign", LSIL)) == ["high_grade_cells"]
    assert attempt(pathologist, case, "sign", HSIL).status_code == 200


def test_a_cell_labelled_abnormal_after_a_negative_brings_the_case_back(case, pathologist):
    overruled, missed = add_field(case, ["LSIL", "NILM"]).cells.order_by("id")
    confirm(overruled, "LSIL", pathologist)
    take(pathologist, case, "sign")
    for cell, state in ((overruled, "signed"), (missed, "attention")):
        confirm(cell, "LSIL", pathologist)
        refresh_rank(case)
        case.refresh_from_db()
        assert case.state == state


@pytest.mark.parametrize(
    ("findings", "suggestion", "state"),
    [
        (NILM, "NILM", "signed"),
        (NILM, "ASC-US", "attention"),
        (NILM, "", "attention"),
        (LSIL, "LSIL", "signed"),
        (LSIL, "HSIL", "attention"),
    ],
)
def test_signing_with_the_workers_down_hears_from_them_later(case, pathologist, findings, suggestion, state):
    image = add_field(case, status="queued")
    take(pathologist, case, "sign", findings)
    Analysis.objects.filter(image=image).update(status="assessed", suggestion=suggestion, abnormal=0.5)
    refresh_rank(case)
    case.refresh_from_db()
    assert case.state == state


def test_a_key_cell_must_be_the_cases_own(case, make_case, pathologist):
    other = add_field(make_case(), ["HSIL"]).cells.get()
    assert "key cell" in attempt(pathologist, case, "sign", HSIL | {"key_cells": [other.pk]}).json()["detail"]


def test_an_amendment_needs_a_reason_and_both_versions_stay(case, pathologist, client_for):
    take(pathologist, case, "sign", NILM | {"organisms": ["candida"]})
    start = client_of(pathologist).get(f"/api/v1/cases/{case.pk}/draft/").json()["findings"]
    assert (start["organisms"], start["glass_screened"]) == (["candida"], False)
    assert "reason" in attempt(pathologist, case, "amend", HSIL, reason=" ").json()["detail"]
    take(pathologist, case, "amend", HSIL, reason="Cells found at the edge")
    assert [(one.version, one.result) for one in case.reports.all()] == [(2, "HSIL"), (1, "NILM")]
    client, url = client_for(pathologist), f"/cases/{case.pk}/report/"
    assert "Cells found at the edge" in client.get(url).text
    assert "has replaced this version" in client.get(url, {"version": 1}).text
    assert client.get(url, {"version": "x"}).status_code == 404
