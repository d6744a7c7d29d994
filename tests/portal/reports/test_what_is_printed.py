"""A report says what its signer stated, and an amendment says something new."""

from datetime import date

import pytest

from annotations.analysis import slide_map
from annotations.models import Image
from portal.accessioning.ranking import note_change
from portal.cases.patients import Patient
from portal.reports.models import Report
from tests.portal.reports.bench import (
    HSIL,
    LSIL,
    NILM,
    SCREENED,
    add_field,
    attempt,
    client_of,
    codes,
    correct,
    label,
    pages_of,
    take,
    tokens,
)


@pytest.mark.parametrize(
    ("adequacy", "zone"),
    [("satisfactory", None), ("satisfactory_with_zone", "present"), ("satisfactory_no_zone", "absent")],
)
def test_the_zone_is_printed_only_if_it_was_stated(case, pathologist, client_for, adequacy, zone):
    report = take(pathologist, case, "sign", LSIL | {"adequacy": adequacy})
    page = client_for(pathologist).get(f"/cases/{case.pk}/report/").text
    for text in (page, str(report.content), str(report.fhir), pages_of(report.pdf.read())[0]):
        assert "Satisfactory" in text
        assert f"zone {zone}" in text if zone else "zone" not in text


def test_an_amendment_starts_from_the_zone_that_an_old_report_printed(no_pdf, case, pathologist):
    report = take(pathologist, case, "sign")
    Report.objects.update(content=report.content | {"adequacy": "Satisfactory, transformation zone present"})
    draft = client_of(pathologist).get(f"/api/v1/cases/{case.pk}/draft/").json()
    assert (draft["findings"]["adequacy"], draft["amends"]) == ("satisfactory_with_zone", [])


def test_an_amendment_that_changes_nothing_is_refused(no_pdf, make_case, pathologist, lis):
    case, form = make_case(hpv="positive"), LSIL | {"organisms": ["herpes", "candida"], "comment": "Refer"}
    take(pathologist, case, "sign", form)
    for same in ({}, {"organisms": ["candida", "herpes"]}, {"hpv": "positive"}, {"comment": " Refer\n"}):
        answer = attempt(pathologist, case, "amend", form | same, reason="No reason")
        assert (answer.status_code, case.reports.count()) == (400, 1)
        assert "changes nothing" in answer.json()["detail"]
    correct(lis, case, collected_on="2024-03-01")
    assert take(pathologist, case, "amend", form, reason="The date").version == 2


@pytest.mark.parametrize("where", ["draft", "request"])
def test_upholding_asks_before_it_discards_an_edited_form(no_pdf, case, pathologist, where):
    take(pathologist, case, "sign")
    note_change(case, reopen=True)
    edited, sent = LSIL | {"comment": "Long in the writing"}, {}
    if where == "draft":
        body = {"version": 0, "findings": edited}
        client_of(pathologist).put(f"/api/v1/cases/{case.pk}/draft/", body, format="json")
    else:
        sent = edited
    answer = attempt(pathologist, case, "uphold", sent)
    assert (answer.status_code, case.state, case.drafts.exists()) == (409, "attention", where == "draft")
    assert "interpretation, comment" in answer.json()["detail"]
    assert attempt(pathologist, case, "uphold", sent, acknowledged=tokens(answer)).status_code == 200


@pytest.mark.parametrize("milder", [NILM, LSIL])
def test_a_key_cell_cannot_say_more_than_the_report(no_pdf, case, pathologist, milder):
    cell = add_field(case, ["HSIL"]).cells.get()
    label(pathologist, cell, "HSIL")
    chosen = {"key_cells": [cell.pk]}
    take(pathologist, case, "sign", HSIL | chosen)
    answer = attempt(pathologist, case, "amend", milder | chosen, reason="Overcalled")
    assert "Key cell 1 is labelled HSIL" in answer.json()["detail"]
    label(pathologist, cell, "NILM")
    amended = take(pathologist, case, "amend", milder | chosen, reason="Overcalled")
    assert amended.content["key_cells"] == [{"id": cell.pk, "label": "NILM"}]


@pytest.mark.parametrize("names", [[], ["unsure"], ["not-a-cell"], ["HSIL", "NILM"]])
def test_a_key_cell_needs_a_definite_label(no_pdf, case, pathologist, cytotech, names):
    cell = add_field(case, ["HSIL"]).cells.get()
    for reader, name in zip((pathologist, cytotech), names, strict=False):
        label(reader, cell, name)
    answer = attempt(pathologist, case, "sign", HSIL | {"key_cells": [cell.pk]})
    assert answer.status_code == 400
    assert "Key cell 1" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("specimen", "cells", "fewest"),
    [
        ("conventional", 5000, "8,000"),
        ("conventional", 7999, "8,000"),
        ("conventional", 8000, None),
        ("liquid_based", 4999, "5,000"),
        ("liquid_based", 5000, None),
    ],
)
def test_adequacy_goes_by_the_specimen_type(no_pdf, case, pathologist, monkeypatch, specimen, cells, fewest):
    add_field(case)
    monkeypatch.setattr(Image, "is_slide", True)
    monkeypatch.setattr(slide_map, "_figures", lambda _: {"squamous_cells": cells, "unreadable_share": 0})
    answer = attempt(pathologist, case, "sign", NILM | {"specimen": specimen})
    assert answer.status_code == (409 if fewest else 200)
    if fewest:
        assert codes(answer) == ["scant_images"]
        assert f"fewer than {fewest} squamous cells" in answer.json()["detail"]


@pytest.mark.parametrize("change", ["atrophy", "metaplasia"])
@pytest.mark.parametrize("finding", [{"squamous": "ASC-US"}, {"squamous": "HSIL"}, {"glandular": "AIS"}])
def test_atrophy_and_metaplasia_may_stand_beside_an_abnormality(no_pdf, case, pathologist, change, finding):
    report = take(pathologist, case, "sign", SCREENED | finding | {"changes": [change]})
    assert change in report.content["interpretation"][1].lower()
    assert report.result in finding.values()


def test_endometrial_cells_need_a_date_of_birth(no_pdf, case, cytotech, pathologist):
    form = NILM | {"endometrial_cells": True}
    take(cytotech, case, "refer", form)
    answer = attempt(pathologist, case, "sign", form)
    assert answer.status_code == 400
    assert "no date of birth" in answer.json()["detail"]
    Patient.objects.update(birth_date=date(1960, 1, 1))
    assert attempt(pathologist, case, "sign", form).status_code == 200
