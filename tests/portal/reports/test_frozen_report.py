import hashlib
import io
import json
from datetime import date

import pytest
from fhir.resources.R4B.bundle import Bundle
from pypdf import PdfReader

from annotations.models import Analysis
from portal.accounts.models import Lab, User
from portal.audit.models import Event
from portal.cases.patients import Patient
from portal.reports.fonts import printable
from tests.factories import confirm, make_model
from tests.portal.reports.bench import HSIL, LSIL, NILM, SCREENED, UNSATISFACTORY, add_field, pages_of, take


def fetch(client, report, part=""):
    response = client.get(f"/api/v1/reports/{report.pk}/{part}")
    assert response.status_code == 200
    return response.getvalue()


def test_nothing_that_changes_later_alters_a_report(case, pathologist, lis, client_for):
    add_field(case, ["HSIL"])
    report, client = take(pathologist, case, "sign", HSIL), client_for(lis)
    before = [fetch(client, report, part) for part in ("", "pdf/", "fhir/")]

    Patient.objects.update(name="Renamed", identifier="Renumbered")
    User.objects.update(name="Married")
    Lab(pk=1, name="Merged").save()
    Analysis.objects.update(model=make_model("a-newer-model"))
    take(pathologist, case, "amend", LSIL, reason="Downgraded")

    assert [fetch(client, report, part) for part in ("", "pdf/", "fhir/")] == before
    assert hashlib.sha256(before[1]).hexdigest() == report.pdf_sha256
    assert "factory-model" in pages_of(before[1])[0]
    assert Event.objects.filter(action="report.exported", device=lis).count() == 4
    with pytest.raises(TypeError):
        report.save()


def test_every_page_names_the_patient_and_the_key_cells_are_there(case, pathologist):
    cells = [confirm(cell, "HSIL", pathologist) for cell in add_field(case, ["HSIL"] * 5).cells.all()]
    remark = "**not bold** <b>{nb}</b> [a](b)"
    findings = HSIL | {"comment": f"{remark}\n" + "More.\n" * 60, "key_cells": [cell.pk for cell in cells]}
    pdf = take(pathologist, case, "sign", findings).pdf.read()
    pages = pages_of(pdf)
    assert len(pages) > 1
    for page in pages:
        assert all(word in page for word in (case.patient.name, case.patient.identifier, case.accession))
    text = " ".join(" ".join(pages).split())
    assert remark in text
    assert f"Page 1 of {len(pages)}" in text
    assert text.count("not a certified medical device") == 1
    assert "read 1 of 1 photograph (0.019 mm2), not the whole slide" in text
    drawn = [page.get_contents().get_data().count(b" Do") for page in PdfReader(io.BytesIO(pdf)).pages]
    assert sum(drawn) == 5


def test_words_in_any_script_are_in_the_pdf(make_case, pathologist):
    words = [
        "Thử nghiệm",
        "Δοκιμή",
        "Проверка",
        "测试",
        "テスト",
        "시험",
        "ทดสอบ",
        "ሙከራ",
        "בדיקה",
        "اختبار",
        "परख",
    ]
    case = make_case(patient=Patient.objects.create(identifier="1", name=" ".join(words)))
    [page] = pages_of(take(pathologist, case, "sign").pdf.read())
    assert [word for word in words if not set(word) <= set(page)] == []
    assert "[U+" not in page


@pytest.mark.parametrize("name", ["a\n" * 100, "\U00013000" * 200], ids=["line breaks", "no font"])
def test_no_name_stops_a_signature(make_case, pathologist, name):
    case = make_case(patient=Patient.objects.create(identifier="1", name=name))
    assert case.accession in pages_of(take(pathologist, case, "sign").pdf.read())[0]


def test_a_character_with_no_font_is_spelt_out():
    assert printable("a\U00013000\x07b") == "a[U+13000] b"


def resources(bundle, kind):
    return [entry["resource"] for entry in bundle["entry"] if entry["resource"]["resourceType"] == kind]


def code_of(concept):
    return concept["coding"][0]["code"] if "coding" in concept else concept["text"]


@pytest.mark.usefixtures("no_pdf")
@pytest.mark.parametrize(
    ("findings", "code", "adequacy", "conclusions"),
    [
        (NILM | {"organisms": ["candida"]}, "47528-5", ["125152006"], ["373887005", "168418000"]),
        (
            HSIL | {"glandular": "AIS", "specimen": "liquid_based", "adequacy": "satisfactory_no_zone"},
            "47527-7",
            ["125152006", "412716005"],
            ["62061000119107", "447760009"],
        ),
        (UNSATISFACTORY, "47528-5", ["125154007"], ["125154007"]),
        (
            SCREENED | {"other_malignancy": "<Melanoma>\x0b"},
            "47528-5",
            ["125152006"],
            ["363346000"],
        ),
    ],
)
def test_the_fhir_bundle(make_case, pathologist, lis, client_for, findings, code, adequacy, conclusions):
    case = make_case(hpv="positive", collected_on=date(2024, 3, 1))
    bundle = json.loads(fetch(client_for(lis), take(pathologist, case, "sign", findings), "fhir/"))
    Bundle.model_validate(bundle)

    # The validator accepts any status and a missing subject.
    [report], by_url = (
        resources(bundle, "DiagnosticReport"),
        {e["fullUrl"]: e["resource"] for e in bundle["entry"]},
    )
    assert (report["status"], code_of(report["code"]), code_of(report["category"][0])) == (
        "final",
        code,
        "CP",
    )
    assert (report["effectiveDateTime"], report["issued"]) == ("2024-03-01", bundle["timestamp"])
    assert by_url[report["subject"]["reference"]]["identifier"][0]["value"] == case.patient.identifier
    assert by_url[report["performer"][0]["reference"]]["resourceType"] == "Organization"
    assert by_url[report["specimen"][0]["reference"]]["accessionIdentifier"]["value"] == case.accession
    assert [code_of(one) for one in report["conclusionCode"]] == conclusions
    results = [by_url[result["reference"]] for result in report["result"]]
    values = [
        (code_of(one["code"]), code_of(one.get("valueCodeableConcept", {"text": ""}))) for one in results
    ]
    assert [value for loinc, value in values if loinc == "19764-0"] == adequacy
    assert ("82675-0", "10828004") in values


@pytest.mark.usefixtures("no_pdf")
def test_an_amended_bundle_says_so_and_why(case, pathologist):
    take(pathologist, case, "sign")
    bundle = take(pathologist, case, "amend", LSIL, reason="Koilocytes found").fhir
    assert resources(bundle, "DiagnosticReport")[0]["status"] == "amended"
    assert "Amended: Koilocytes found" in [one.get("valueString") for one in resources(bundle, "Observation")]


@pytest.mark.usefixtures("no_pdf")
def test_a_client_may_ask_for_the_files_by_their_own_types(case, pathologist, lis, client_for):
    report, client = take(pathologist, case, "sign"), client_for(lis)
    for part, kind in (
        ("pdf", "application/pdf"),
        ("fhir", "application/fhir+json"),
        ("fhir", "application/json"),
    ):
        assert client.get(f"/api/v1/reports/{report.pk}/{part}/", HTTP_ACCEPT=kind)["Content-Type"] == kind
    assert client.get("/api/v1/reports/0/pdf/", HTTP_ACCEPT="application/pdf").json()["code"] == "not_found"
