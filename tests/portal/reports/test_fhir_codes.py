"""What a receiver that reads only codes learns from a bundle."""

import pytest
from fhir.resources.R4B.bundle import Bundle

from portal.accounts.models import Lab
from portal.cases.patients import Patient
from portal.reports import models
from tests.portal.reports.bench import LSIL, NILM, SCREENED, UNSATISFACTORY, client_of, take

pytestmark = pytest.mark.usefixtures("no_pdf")

SNOMED = "http://snomed.info/sct"
REJECTED = {"specimen": "other", "adequacy": "rejected", "adequacy_reason": "Broken"}


@pytest.fixture
def signed(pathologist):
    """Signs, and gives the bundle's resources by type, as the real reader parsed them."""

    def sign(case, findings=NILM, step="sign", **extra):
        report = take(pathologist, case, step, findings, **extra)
        bundle = Bundle.model_validate(
            client_of(pathologist).get(f"/api/v1/reports/{report.pk}/fhir/").json()
        )
        found = {}
        for entry in bundle.entry:
            found.setdefault(type(entry.resource).__name__, []).append(entry.resource)
        return found

    return sign


def coded(concept):
    return concept and [(coding.system, coding.code) for coding in concept.coding or ()]


def observed(found, loinc):
    return [one for one in found["Observation"] if one.code.coding[0].code == loinc]


def test_a_malignancy_beside_atypia_is_coded_and_comes_first(case, signed):
    found = signed(case, SCREENED | {"squamous": "ASC-US", "other_malignancy": "<Melanoma>\x0b"})
    conclusions = found["DiagnosticReport"][0].conclusionCode
    assert [coded(one) for one in conclusions] == [[(SNOMED, "363346000")], [(SNOMED, "441087007")]]
    assert conclusions[0].text == "Other malignant neoplasm: <Melanoma>"
    assert [(SNOMED, "363346000")] in [coded(one.valueCodeableConcept) for one in observed(found, "10524-7")]


@pytest.mark.parametrize(
    ("kind", "result", "code", "words"),
    [
        (
            "endocervical_favour_neoplastic",
            "AGC",
            "373882004",
            "Atypical endocervical cells, favour neoplastic",
        ),
        ("adenocarcinoma_endocervical", "adenocarcinoma", "1187332001", "Adenocarcinoma, endocervical"),
        ("adenocarcinoma_endometrial", "adenocarcinoma", "1187332001", "Adenocarcinoma, endometrial"),
        ("adenocarcinoma_extrauterine", "adenocarcinoma", "1187332001", "Adenocarcinoma, extrauterine"),
        ("adenocarcinoma", "adenocarcinoma", "1187332001", "Adenocarcinoma"),
    ],
)
def test_glandular_findings_keep_their_site(case, signed, kind, result, code, words):
    [conclusion] = signed(case, SCREENED | {"glandular": kind})["DiagnosticReport"][0].conclusionCode
    assert (coded(conclusion), conclusion.text, case.reports.get().result) == (
        [(SNOMED, code)],
        words,
        result,
    )


@pytest.mark.parametrize("stated_on", ["order", "form"])
@pytest.mark.parametrize(
    ("hpv", "status", "value", "absent"),
    [
        ("positive", "final", "10828004", None),
        ("negative", "final", "260385009", None),
        ("pending", "registered", None, "temp-unknown"),
        ("not_done", "cancelled", None, "not-performed"),
    ],
)
def test_only_an_hpv_result_is_a_value(make_case, signed, stated_on, hpv, status, value, absent):
    found = signed(make_case(hpv=hpv)) if stated_on == "order" else signed(make_case(), NILM | {"hpv": hpv})
    [test] = observed(found, "82675-0")
    reasons = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
    assert coded(test.valueCodeableConcept) == (value and [(SNOMED, value)])
    assert coded(test.dataAbsentReason) == (absent and [(reasons, absent)])
    assert (test.status, test.method, found["DiagnosticReport"][0].status) == (status, None, "final")


@pytest.mark.parametrize(
    ("findings", "report", "specimen"),
    [
        (REJECTED, "cancelled", "unsatisfactory"),
        (UNSATISFACTORY, "final", "unsatisfactory"),
        (LSIL, "final", None),
    ],
)
def test_a_rejected_specimen_has_no_final_report(case, signed, findings, report, specimen):
    found = signed(case, findings)
    assert (found["DiagnosticReport"][0].status, found["Specimen"][0].status) == (report, specimen)


def test_identifier_systems_keep_issuers_and_labs_apart(make_case, signed):
    def systems(identifier, issuer):
        found = signed(make_case(patient=Patient.objects.create(identifier=identifier, issuer=issuer)))
        accession = found["DiagnosticReport"][0].identifier[0].system
        assert found["Specimen"][0].accessionIdentifier.system == accession
        return found["Patient"][0].identifier[0].system, accession

    own, north, south = systems("1", ""), systems("1", "Hôpital Nord"), systems("1", "Hôpital Sud")
    assert len({*own, *north, *south}) == 4
    assert all(system.startswith("urn:uuid:") for system in (*own, *north))
    Lab(pk=1, name="Renamed").save()
    assert (systems("2", ""), systems("2", "HÔPITAL NORD")) == (own, north)
    assert systems("1", "2.16.840.1.113883.19")[0] == "urn:oid:2.16.840.1.113883.19"
    assert systems("1", "https://hospital.example/mrn")[0] == "https://hospital.example/mrn"
    models.Namespace.objects.all().delete()  # as in another lab
    assert set(systems("3", "")).isdisjoint(own)
