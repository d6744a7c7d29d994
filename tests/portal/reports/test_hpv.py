import pytest

from portal.accessioning.case_list.importing import import_case_list
from portal.accessioning.orders import place_order
from portal.accessioning.ranking import refresh_rank
from portal.accounts.models import Lab
from portal.cases.models import Case
from portal.reports.drafts import save_draft
from portal.reports.findings import Findings
from portal.reports.second_opinions import ask
from portal.worklist.next_case import next_case
from tests.portal.forms import fill
from tests.portal.reports.bench import (
    LSIL,
    NILM,
    SCREENED,
    add_field,
    attempt,
    codes,
    correct,
    fix_the_draw,
    pages_of,
    state_of,
    take,
)

DETAILS = {
    "hpv_genotype": "16,other",
    "hpv_assay": "Aptima",
    "hpv_tested_on": "2026-02-03",
    "hpv_reason": "co_test",
}
IN_WORDS = "Genotype 16 and other high-risk; Aptima; tested 3 Feb 2026; co-test"
ASC_US = SCREENED | {"squamous": "ASC-US"}


def test_the_details_are_on_the_header_the_report_and_fhir(case, admin, pathologist, client_for):
    url, client = f"/cases/{case.pk}/edit/", client_for(admin)
    assert "Only a positive" in fill(client, url, hpv="negative", **DETAILS).text
    fill(client, url, hpv="positive", **DETAILS)
    report = take(pathologist, case, "sign", LSIL)

    for page in ("review/", "report/", ""):
        assert IN_WORDS in client_for(pathologist).get(f"/cases/{case.pk}/{page}").text
    assert IN_WORDS in " ".join(pages_of(report.pdf.read())[0].split())
    [hpv] = [entry["resource"] for entry in report.fhir["entry"] if "82675-0" in str(entry)]
    assert hpv["method"] == {"text": "Aptima"}
    assert [part["valueCodeableConcept"]["text"] for part in hpv["component"]] == ["16", "other"]


@pytest.mark.parametrize("step", ["amend", "uphold"])
def test_a_genotype_that_comes_after_signing_returns_the_case_once(step, make_case, admin, pathologist):
    take(pathologist, case := make_case(hpv="positive"), "sign")
    correct(admin, case, hpv_genotype="16")
    assert case.state == "attention"
    report = take(pathologist, case, step, NILM if step == "amend" else {}, reason="Genotype")
    correct(admin, case, requester="Another")
    assert (case.state, bool(report.content["hpv_details"])) == ("signed", step == "amend")


def test_a_result_outlives_a_repeated_order_and_a_correction_takes_its_genotype(admin):
    order = {"accession": "A1", "patient_id": "P1"}
    place_order(admin, **order, hpv="positive", hpv_genotype="16")
    case = place_order(admin, **order, hpv="pending").case
    assert (case.hpv, case.hpv_genotype) == ("positive", "16")
    assert correct(admin, case, hpv="negative")["hpv_genotype"] == ""


def test_a_case_list_gives_the_details(admin):
    rows = "Accession;Patient ID;Order number;Specimen;HPV;Genotype;Assay;HPV date;HPV reason\n"
    rows += "A1;P1;007;ThinPrep;+;HPV16, 31;Aptima;2026-02-03;Co-test\nA2;P2;;Cervix;;;;;\n"
    assert import_case_list(admin, rows.encode(), preview=False).imported
    second, first = Case.objects.all()
    assert (first.order_number, first.specimen, first.hpv_details) == ("007", "liquid_based", IN_WORDS)
    assert (second.specimen, second.history) == ("", "Specimen: Cervix")
    for genotype in ("16-", "not 16", "6", "16.18"):
        assert not import_case_list(admin, f"{rows}A3;P3;;;+;{genotype};;;".encode(), preview=False).imported


def test_a_lab_can_hold_reports_for_hpv(make_case, admin, cytotech, pathologist, client_for, monkeypatch):
    fix_the_draw(monkeypatch, drawn=False)
    take(cytotech, make_case(hpv="pending"), "release")
    fill(client_for(admin), "/lab/", hold_for_hpv="on")
    assert Lab.current().hold_for_hpv
    add_field(case := make_case(hpv="pending"))
    refresh_rank(case)
    assert next_case(cytotech) == case
    save_draft(cytotech, case, version=0, findings=Findings(**NILM))

    for findings in (NILM, NILM | {"hpv": "not_done"}):
        assert "HPV is pending" in attempt(cytotech, case, "release", findings).json()["problems"][0]
    assert codes(attempt(pathologist, case, "sign")) == ["hpv_pending"]
    assert next_case(cytotech) is None
    assert case.accession in client_for(cytotech).get("/hpv/?show=pending").text

    correct(admin, case, hpv="negative")
    assert (next_case(cytotech), case.drafts.count()) == (case, 1)
    assert take(cytotech, case, "release").content["hpv"] == "Negative"
    assert take(pathologist, make_case(hpv="pending"), "sign", LSIL).content["hpv"] == "Pending"


def test_asc_us_with_no_result_needs_a_reflex_test(make_case, admin, cytotech, pathologist, client_for):
    cases = [make_case(hpv=hpv) for hpv in ("", "not_done", "negative", "", "")]
    for case, findings in zip(cases, [*[ASC_US] * 3, ASC_US | {"hpv": "positive"}, LSIL], strict=True):
        take(pathologist, case, "sign", findings)

    def listed(user):
        page = client_for(user).get("/hpv/").text
        return [case for case in cases if case.accession in page]

    ask(pathologist, cases[1], cytotech.pk)
    assert (listed(admin), listed(cytotech)) == (cases[:2], cases[:1])
    client_for(admin).post(f"/hpv/{cases[0].pk}/ordered/")
    assert (listed(admin), state_of(cases[0]), cases[0].hpv_reason) == (cases[1:2], "attention", "reflex")
    assert client_for(admin).post(f"/hpv/{cases[2].pk}/ordered/").status_code == 409
