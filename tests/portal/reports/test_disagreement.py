"""Opinions and labels are compared with a report over all findings."""

import pytest

from portal.accessioning.ranking import refresh_rank
from portal.reports.second_opinions import ask, withdraw
from portal.review.decisions import add_label
from tests.portal.reports.bench import (
    HSIL,
    LSIL,
    NILM,
    SCREENED,
    UNSATISFACTORY,
    add_field,
    attempt,
    client_of,
    codes,
    fix_the_draw,
    label,
    state_of,
    take,
    tokens,
)

pytestmark = pytest.mark.usefixtures("no_pdf")

INVASION = SCREENED | {"squamous": "HSIL-invasion"}
HERPES = NILM | {"organisms": ["herpes"]}


def squamous(grade):
    return SCREENED | {"squamous": grade}


def glandular(kind):
    return SCREENED | {"glandular": kind}


@pytest.mark.parametrize(
    ("report", "opinion", "told"),
    [
        (HSIL, INVASION | {"glandular": "atypical_glandular"}, "suspicious for invasion; atypical glandular"),
        (HSIL, INVASION, "HSIL with features"),
        (HSIL, HSIL | {"glandular": "atypical_endometrial"}, "atypical endometrial"),
        (INVASION, HSIL, "HSIL"),
        (NILM, HERPES, "changes consistent with herpes"),
        (HERPES, NILM, "no changes consistent with herpes"),
        (NILM, NILM | {"endometrial_cells": True}, "endometrial cells"),
        (NILM, NILM | {"changes": ["reactive"]}, "reactive change"),
        (NILM, NILM | {"adequacy": "satisfactory_no_zone"}, "zone absent"),
        (NILM, NILM | {"hpv": "positive"}, "HPV positive"),
        (glandular("atypical_glandular"), glandular("favour_neoplastic"), "favour neoplastic"),
        (
            SCREENED | {"other_malignancy": "Melanoma"},
            SCREENED | {"other_malignancy": "Lymphoma"},
            "Lymphoma",
        ),
    ],
)
def test_a_second_opinion_that_differs_in_any_finding_returns_the_case(
    case, pathologist, second_pathologist, client_for, report, opinion, told
):
    take(pathologist, case, "sign", report)
    ask(pathologist, case, second_pathologist.pk)
    take(second_pathologist, case, "second-opinion", opinion)
    assert case.state == "attention"
    page = client_for(pathologist).get(f"/cases/{case.pk}/review/").text
    assert told in page.partition("A second opinion differs from the report: ")[2].partition("<")[0]


def test_a_second_opinion_in_other_words_leaves_the_case_signed(make_case, pathologist, second_pathologist):
    case = make_case(hpv="positive")
    take(
        pathologist, case, "sign", HSIL | {"organisms": ["herpes", "candida"], "other_malignancy": "Melanoma"}
    )
    ask(pathologist, case, second_pathologist.pk)
    same = {"organisms": ["candida", "herpes"], "other_malignancy": "melanoma", "hpv": "positive"}
    take(second_pathologist, case, "second-opinion", HSIL | same | {"comment": "Agreed"})
    assert case.state == "signed"


@pytest.mark.parametrize(
    ("report", "name", "state"),
    [
        (HSIL, "SCC", "attention"),
        (INVASION, "SCC", "attention"),
        (squamous("ASC-H"), "SCC", "attention"),
        (squamous("ASC-H"), "HSIL", "attention"),
        (squamous("ASC-US"), "LSIL", "attention"),
        (glandular("AIS"), "LSIL", "attention"),
        (NILM, "Herpes", "attention"),
        (HSIL, "AIS", "attention"),
        (HERPES, "Herpes", "signed"),
        (HSIL, "HSIL", "signed"),
        (HSIL, "LSIL", "signed"),
        (LSIL, "abnormal", "signed"),
        (NILM, "NILM", "signed"),
    ],
)
def test_a_label_graver_than_the_report_returns_the_case(case, pathologist, cytotech, report, name, state):
    add_label(pathologist, name="Herpes", abnormal=False)
    add_label(pathologist, name="AIS", abnormal=True)
    cell = add_field(case, ["NILM"]).cells.get()
    take(pathologist, case, "sign", report)
    label(cytotech, cell, name)
    assert state_of(case) == state


def test_a_carcinoma_cell_is_a_concern_under_hsil_and_is_asked_about_once(case, pathologist):
    cell, other = add_field(case, ["HSIL", "NILM"]).cells.order_by("id")
    label(pathologist, cell, "SCC")
    refused = attempt(pathologist, case, "sign", HSIL)
    assert (refused.status_code, codes(refused)) == (409, ["high_grade_cells"])
    take(pathologist, case, "sign", HSIL)
    label(pathologist, other, "NILM")
    assert state_of(case) == "signed"


def test_a_tick_for_one_label_does_not_cover_a_graver_one_on_that_cell(case, pathologist, cytotech):
    cell = add_field(case, ["NILM"]).cells.get()
    label(cytotech, cell, "ASC-US")
    ticked = tokens(attempt(pathologist, case, "sign"))
    label(cytotech, cell, "LSIL")
    assert attempt(pathologist, case, "sign", acknowledged=ticked).status_code == 409
    take(pathologist, case, "sign")
    label(pathologist, cell, "LSIL")
    assert state_of(case) == "signed"
    label(cytotech, cell, "SCC")
    assert state_of(case) == "attention"


@pytest.mark.parametrize("step", ["refer", "rescreen", "second-opinion"])
@pytest.mark.parametrize(
    ("opinion", "report", "raised"),
    [
        (HSIL, LSIL, True),
        (LSIL, NILM, True),
        (INVASION, HSIL, True),
        (LSIL | {"glandular": "AIS"}, HSIL, True),
        (HERPES, NILM, True),
        (UNSATISFACTORY, NILM, True),
        (LSIL, HSIL, False),
        (UNSATISFACTORY, LSIL, False),
    ],
)
def test_signing_below_a_colleague_is_a_concern(
    case, cytotech, rescreener, pathologist, monkeypatch, step, opinion, report, raised
):
    fix_the_draw(monkeypatch, drawn=True)
    if step == "rescreen":
        take(cytotech, case, "release")
    if step == "second-opinion":
        ask(pathologist, case, rescreener.pk)
    take(rescreener, case, step, opinion)
    answer = attempt(pathologist, case, "sign", report)
    assert answer.status_code == (409 if raised else 200)
    if raised:
        assert codes(answer) == ["abnormal_opinions"]
        assert attempt(pathologist, case, "sign", report, acknowledged=tokens(answer)).status_code == 200


@pytest.mark.parametrize(
    ("differing", "told"),
    [
        ({"adequacy": "satisfactory_no_zone"}, "satisfactory, transformation zone absent"),
        ({"specimen": "liquid_based"}, "liquid-based"),
        ({"hpv": "positive"}, "HPV positive"),
        ({"changes": ["atrophy"]}, "atrophy"),
    ],
)
def test_nothing_that_a_rescreener_says_is_dropped(
    case, cytotech, rescreener, pathologist, client_for, monkeypatch, differing, told
):
    fix_the_draw(monkeypatch, drawn=True)
    take(cytotech, case, "release")
    assert take(rescreener, case, "rescreen", NILM | differing) is None
    assert case.state == "referred"
    page = client_for(pathologist).get(f"/cases/{case.pk}/review/").text
    assert f"The rescreen differs from the first reading: {told}." in page


def test_what_an_agreeing_rescreener_adds_is_printed(make_case, cytotech, rescreener, monkeypatch):
    fix_the_draw(monkeypatch, drawn=True)
    case = make_case(hpv="negative")
    cell = add_field(case, ["NILM"]).cells.get()
    take(cytotech, case, "release")
    label(rescreener, cell, "NILM")
    added = {"adequacy": "satisfactory_with_zone", "hpv": "negative", "key_cells": [cell.pk]}
    printed = take(rescreener, case, "rescreen", NILM | added).content
    assert (printed["adequacy"], len(printed["key_cells"])) == (
        "Satisfactory, transformation zone present",
        1,
    )


def test_a_readers_own_label_does_not_make_her_amendment_stale(case, pathologist):
    cell = add_field(case, ["NILM"]).cells.get()
    take(pathologist, case, "sign")
    seen = case.revision
    label(pathologist, cell, "HSIL")
    assert attempt(pathologist, case, "amend", HSIL, reason="Missed", revision=seen).status_code == 200


def test_a_colleagues_label_still_stops_an_amendment_that_was_begun_before_it(case, pathologist, cytotech):
    cell = add_field(case, ["NILM"]).cells.get()
    take(pathologist, case, "sign")
    seen = case.revision
    label(cytotech, cell, "HSIL")
    assert attempt(pathologist, case, "amend", LSIL, reason="Missed", revision=seen).status_code == 409


@pytest.mark.parametrize("report", [NILM, HSIL])
def test_a_blind_readers_label_tells_her_nothing_of_the_report(
    case, pathologist, second_pathologist, client_for, report
):
    cell = add_field(case, ["NILM"]).cells.get()
    refresh_rank(case)
    take(pathologist, case, "sign", report)
    ask(pathologist, case, second_pathologist.pk)
    client, seen = client_for(second_pathologist), case.revision

    def view():
        paths = (f"cases/{case.pk}/", f"cases/{case.pk}/sign-out/", "worklist/sign/", "worklist/signed/")
        refusals = (
            attempt(second_pathologist, case, "uphold"),
            attempt(second_pathologist, case, "second-opinion", revision=0),
        )
        return [one.json() for one in (*(client.get(f"/api/v1/{path}") for path in paths), *refusals)]

    before = view()
    label(second_pathologist, cell, "HSIL")
    assert view() == before
    assert attempt(second_pathologist, case, "second-opinion", HSIL, revision=seen).status_code == 200
    assert case.state == ("signed" if report == HSIL else "attention")


@pytest.mark.parametrize("ending", ["answered", "withdrawn"])
def test_a_blind_readers_label_is_heard_once_the_blind_lifts(case, pathologist, second_pathologist, ending):
    cell = add_field(case, ["NILM"]).cells.get()
    take(pathologist, case, "sign")
    asked = ask(pathologist, case, second_pathologist.pk)
    label(second_pathologist, cell, "HSIL")
    assert state_of(case) == "signed"
    if ending == "answered":
        take(second_pathologist, case, "second-opinion", NILM)
    else:
        withdraw(pathologist, asked)
    assert state_of(case) == "attention"
    assert client_of(second_pathologist).get(f"/api/v1/cases/{case.pk}/").json()["state"] == "attention"
