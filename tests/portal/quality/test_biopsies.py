"""Biopsies, discrepancies, recommendations and follow-up."""

from datetime import date, timedelta
from itertools import product

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from portal.accessioning.merging import merge_patients
from portal.accessioning.moving import move_case
from portal.history.histology import LESIONS, read_histology
from portal.quality import follow_up
from portal.quality.discrepancies import discrepancies
from portal.quality.history.importing import import_history
from portal.refusals import Refused
from portal.reports.past_results import record_histology
from portal.reports.recommendations import save_recommendation
from tests.portal.reports.bench import HSIL, LSIL, NILM, SCREENED, UNSATISFACTORY, pages_of, state_of, take

SIGNED = date(2024, 1, 16)  # and so received on the 15th


@pytest.mark.parametrize(
    ("words", "grade"),
    {
        "Cervix, biopsy: HSIL (CIN 2/3).": "HSIL",
        "cin ii-iii": "HSIL",
        "CIN1": "LSIL",
        "CIN 1, CIN 3 and chronic cervicitis": "HSIL",
        "CIN 3; adenocarcinoma in situ": "AIS",
        "Negative for dysplasia": "benign",
        "Insufficient tissue": "inadequate",
        "No evidence of CIN 3": "",
        "Negative for dysplasia and carcinoma in situ": "",
        "HSIL: negative": "",
        "CIN 2?": "",
        "<CIN 2": "",
        "Benign, cannot exclude HSIL": "",
        "Cervix": "",
        "CIN 3, negative for invasion": "HSIL",
        "HSIL (CIN 2), margins negative": "HSIL",
        "CIN 3 with gland involvement": "HSIL",
        "LSIL (CIN 1); no high-grade lesion": "LSIL",
        "CIN 1 to 2": "HSIL",
        "CIN 1 - 3 o'clock": "LSIL",
        "A. Cervix: CIN 3. B. ECC: negative for dysplasia": "HSIL",
        "Microinvasive SCC": "SCC",
        "Squamous cell carcinoma in situ": "HSIL",
        "Endometrioid adenocarcinoma": "adenocarcinoma",
        "No evidence of CIN or malignancy": "benign",
        "Benign endocervical polyp": "benign",
        "Insufficient for diagnosis, no dysplasia seen": "inadequate",
        "No dysplasia, carcinoma": "",
        "No dysplasia and carcinoma present": "",
        "Negative for invasion": "",
        "Negative for malignancy": "",
        "Margins free of dysplasia": "",
        "Benign, p16 block positive": "",
        "CIN 3 with invasion": "",
        "SCC, no invasion": "",
        "CIN 1+": "",
    }.items(),
)
def test_a_grade_is_read_and_never_guessed(words, grade):
    assert read_histology(words) == grade


def test_words_with_a_lesion_that_is_not_denied_are_never_benign():
    beside = ("benign", "negative", "no dysplasia", "margins negative", "no invasion", "ECC: negative")
    lesions = ("CIN 1", "CIN 3", "AIS", "SCC", "carcinoma", "dysplasia", "atypia")
    for one, joint, lesion in product(beside, (", ", "; ", " ", " with ", "\n", " - "), lesions):
        assert {read_histology(one + joint + lesion), read_histology(lesion + joint + one)} <= {"", *LESIONS}


@pytest.fixture
def signed(make_case, backdate, pathologist, no_pdf):
    def sign(findings, day=SIGNED, **fields):
        take(pathologist, case := make_case(**fields), "sign", findings)
        return backdate(case, day)

    return sign


@pytest.mark.parametrize(("day", "matched"), [((1, 14), 0), ((1, 15), 1), ((7, 15), 1), ((7, 16), 0)])
def test_a_biopsy_answers_the_paps_of_the_six_months_before_it(signed, lis, pathologist, day, matched):
    record_histology(lis, signed(HSIL).patient, taken_on=date(2024, *day), text="Benign")
    assert discrepancies(pathologist).count() == matched


def test_the_gravest_biopsy_counts_and_a_correction_replaces_it(signed, lis, pathologist, client_for):
    patient, client = signed(HSIL).patient, client_for(lis)

    def send(accession, text):
        body = {"taken_on": "2024-02-01", "accession": accession, "text": text}
        assert client.post(f"/api/v1/patients/{patient.pk}/history/", body).status_code == 200
        return discrepancies(pathologist).count()

    assert [send("S-1", "CIN 1"), send("S-2", "CIN 3"), send("s-2", "CIN 3"), send("S-2", "Polyp")] == [
        1,
        0,
        0,
        1,
    ]
    assert patient.past_results.count() == 2
    with pytest.raises(ValidationError, match="future"):
        record_histology(lis, patient, taken_on=timezone.localdate() + timedelta(days=1), text="CIN 1")


def test_from_unknown_words_to_a_cause(signed, lis, pathologist, client_for):
    case, client = signed(NILM), client_for(pathologist)
    said = {"taken_on": date(2024, 3, 1), "text": "Full-thickness <b>atypia</b>"}
    biopsy = record_histology(lis, case.patient, **said)
    assert "Grade the biopsy" in client.get("/quality/discrepancies/").text
    grading = f"/patients/history/{biopsy.pk}/grade/"
    assert client.post(grading, {"was": "", "result": "HSIL"}).status_code == 302
    assert "changed this meanwhile" in client.post(grading, {"was": "", "result": "benign"}).text
    assert record_histology(lis, case.patient, **said).result == "HSIL"

    address = f"/quality/discrepancies/{case.pk}/"
    page = client.get(address)
    assert "&lt;b&gt;atypia" in page.text
    form = {"seen": page.context["form"].initial["seen"], "cause": "screening"}
    assert "Add a note" in client.post(address, form).text
    assert "amended or upheld" in client.post(address, form | {"note": "Two groups"}, follow=True).text
    assert state_of(case) == "attention"
    stale = client.post(address, form | {"cause": "other", "note": "Mine"}).text
    assert ("changed meanwhile" in stale, "Mine" in stale, "Two groups" in stale) == (True, True, True)
    take(pathologist, case, "amend", HSIL, reason="Missed")
    assert "now HSIL" in client.get("/quality/discrepancies/?explained").text
    assert "Nothing to explain" in client.get("/quality/discrepancies/").text


def test_a_merge_brings_a_biopsy_and_a_removal_takes_it_away(
    signed, make_case, admin, pathologist, client_for
):
    case, other = signed(HSIL), make_case().patient
    biopsy = record_histology(admin, other, taken_on=date(2024, 3, 1), text="Benign")
    assert not discrepancies(pathologist)
    merge_patients(admin, case.patient, other, reason="One person", despite_differences=True)
    assert discrepancies(pathologist).get().case == case
    client_for(admin).post(f"/patients/history/{biopsy.pk}/remove/", {"reason": "Another patient's"})
    assert not discrepancies(pathologist)


def test_a_report_prints_the_closest_recommendation(make_case, pathologist, no_pdf, client_for):
    for hpv in ("any", "positive", "16_18"):
        if hpv == "positive":
            carrier = make_case(hpv="positive", hpv_genotype="16")
            assert take(pathologist, carrier, "sign").content["recommendation"] == ""
        form = {"result": "NILM", "hpv": hpv, "text": f"For {hpv}"}
        assert client_for(pathologist).post("/quality/recommendations/new/", form).status_code == 302
    assert "Edit that one" in client_for(pathologist).post("/quality/recommendations/new/", form).text

    def printed(findings=NILM, **order):
        case = make_case(**order)
        case.patient.birth_date = date(1960, 1, 1)
        case.patient.save()
        return take(pathologist, case, "sign", findings).content["recommendation"]

    assert printed() == printed(hpv="negative") == "For any"
    assert (
        printed(hpv="positive", hpv_genotype="other") == printed(NILM | {"hpv": "positive"}) == "For positive"
    )
    assert printed(hpv="positive", hpv_genotype="18/45,other") == "For 16_18"
    assert printed(LSIL) == printed(NILM | {"endometrial_cells": True}) == ""
    take(pathologist, case := make_case(), "sign")
    amended = take(pathologist, case, "amend", NILM | {"no_recommendation": True}, reason="Not for her")
    assert amended.content["recommendation"] == ""


def test_the_recommendation_is_frozen_in_every_form_of_the_report(case, pathologist, client_for):
    row = save_recommendation(pathologist, None, result="HSIL", text="Refer for colposcopy.")
    report = take(pathologist, case, "sign", HSIL)
    save_recommendation(pathologist, row.pk, text="Treat.")
    page = client_for(pathologist).get(f"/cases/{case.pk}/report/").text
    for words in (page, str(report.fhir), pages_of(report.pdf.read())[0]):
        assert "Refer for colposcopy." in words


def test_follow_up_is_overdue_until_the_right_test_is_on_record(
    signed, make_case, admin, pathologist, client_for
):
    def overdue():
        return {one.case for one in follow_up.overdue(admin, follow_up.months_allowed())}

    def ago(days):
        return timezone.localdate() - timedelta(days=days)

    high, low, carrier = signed(HSIL), signed(LSIL), signed(NILM, hpv="positive")
    closed, recent = signed(SCREENED | {"squamous": "ASC-H"}), signed(LSIL, ago(200))
    signed(NILM), signed(HSIL, ago(80))
    assert overdue() == {high, low, closed}
    save_recommendation(pathologist, None, result="NILM", hpv="positive", months=12)
    save_recommendation(pathologist, None, result="LSIL", months=6)
    assert overdue() == {high, low, closed, carrier, recent}

    for case in (high, low):
        repeat = signed(NILM, date(2024, 9, 1), patient=case.patient)
    signed(UNSATISFACTORY, ago(10), patient=recent.patient)
    reflex = f"Patient ID,Date,HPV\n{carrier.patient.identifier},2024-01-20,positive"
    import_history(admin, reflex.encode())
    client_for(admin).post(f"/quality/follow-up/{high.pk}/", {"note": "Wrote to the clinic"})
    client_for(admin).post(f"/quality/follow-up/{closed.pk}/", {"note": "Treated elsewhere", "closes": "on"})
    assert overdue() == {high, carrier, recent}
    assert "Wrote to the clinic" in client_for(admin).get("/quality/follow-up/").text

    record_histology(admin, high.patient, taken_on=date(2025, 1, 1), text="CIN 3")
    import_history(admin, reflex.replace("2024", "2025").encode())
    move_case(admin, repeat, patient_id=make_case().patient.identifier, reason="Misfiled")
    assert overdue() == {low, recent}


def test_only_a_graded_adequate_biopsy_is_follow_up(signed, admin):
    patient = signed(HSIL).patient
    rows = (f"{patient.identifier},2024-03-01,{words}" for words in ("not done", "None", "biopsy pending"))
    found = import_history(admin, "\n".join(["MRN,Date,Histology", *rows]).encode())
    assert (found.imported, len(found.noted), patient.past_results.count()) == (True, 3, 0)
    with pytest.raises(Refused, match="no biopsy"):
        record_histology(admin, patient, taken_on=date(2024, 3, 1), text="Not done")
    for words, overdue in (("Insufficient for diagnosis", 1), ("See report", 1), ("CIN 2", 0)):
        record_histology(admin, patient, taken_on=date(2024, 3, 1), text=words)
        assert follow_up.overdue(admin, follow_up.months_allowed()).count() == overdue


def test_a_wording_is_graded_once_for_all_who_have_it(make_case, lis, pathologist, client_for):
    def biopsy(words, patient=None):
        said = {"taken_on": date(2024, 3, 1), "accession": "S-1", "text": words}
        return record_histology(lis, patient or make_case().patient, **said)

    client, biopsies = client_for(pathologist), [biopsy(words) for words in ("SMILE", "Atypia", "Smile")]
    rows = client.get("/quality/biopsies/").context["rows"]
    assert rows == [(biopsies[2], 2), (biopsies[1], 1)]
    addresses = [f"/quality/biopsies/{one.pk}/" for one, _ in rows]
    forms = [client.get(address).context["form"].initial | {"result": "AIS"} for address in addresses]
    biopsy("Other words", biopsies[1].patient)
    assert [client.post(*pair).status_code for pair in zip(addresses, forms, strict=True)] == [302, 200]
    assert [one.patient.past_results.get().result for one in biopsies] == ["AIS", "", "AIS"]
