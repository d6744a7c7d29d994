"""An HPV result or a correction that comes while a case is being read, or after it is signed."""

import pytest

from portal.reports.models import Draw, Opinion
from tests.portal.reports.bench import (
    HSIL,
    LSIL,
    NILM,
    attempt,
    client_of,
    codes,
    correct,
    fix_the_draw,
    state_of,
    take,
    tokens,
)

pytestmark = pytest.mark.usefixtures("no_pdf")


def queue(user, name):
    return [one["id"] for one in client_of(user).get(f"/api/v1/worklist/{name}/").json()["results"]]


@pytest.mark.parametrize("recorded", [True, False], ids=["today", "first release"])
@pytest.mark.parametrize(
    ("ordered", "on_form", "change", "state"),
    [
        ("pending", "", {"hpv": "positive"}, "attention"),
        ("pending", "pending", {"hpv": "negative"}, "attention"),
        ("", "", {"hpv": "negative"}, "attention"),
        ("negative", "", {"hpv": "positive"}, "attention"),
        ("positive", "", {"hpv": ""}, "attention"),
        ("pending", "positive", {"hpv": "negative"}, "attention"),
        ("pending", "positive", {"hpv": "positive"}, "signed"),
        ("pending", "positive", {"requester": "Another clinic"}, "signed"),
        ("pending", "", {"hpv": "pending", "priority": "urgent"}, "signed"),
    ],
)
def test_an_hpv_result_that_the_report_lacks_returns_the_case(
    make_case, pathologist, lis, recorded, ordered, on_form, change, state
):
    case = make_case(hpv=ordered)
    printed = take(pathologist, case, "sign", LSIL | {"hpv": on_form}).content
    if not recorded:
        Opinion.objects.update(ordered_hpv=None)
    assert correct(lis, case, **change)["state"] == case.state == state
    assert case.reports.get().content == printed


def test_the_pathologist_is_told_and_the_amendment_prints_the_result(make_case, pathologist, lis, client_for):
    case = make_case(hpv="pending")
    take(pathologist, case, "sign", LSIL)
    order = {"accession": case.accession, "patient_id": case.patient.identifier, "hpv": "positive"}
    client_for(lis).post("/api/v1/cases/", order, format="json")
    page = client_for(pathologist).get(f"/cases/{case.pk}/review/").text
    assert "HPV is now Positive, and the report says Pending" in page
    assert client_of(pathologist).get(f"/api/v1/cases/{case.pk}/draft/").json()["amends"] == ["HPV"]
    assert take(pathologist, case, "amend", LSIL, reason="HPV result").content["hpv"] == "Positive"
    assert case.state == "signed"


@pytest.mark.parametrize("ordered", ["", "pending"])
def test_a_report_stands_without_a_late_result_only_if_that_is_acknowledged(
    make_case, pathologist, lis, ordered
):
    case = make_case(hpv=ordered)
    take(pathologist, case, "sign")
    correct(lis, case, hpv="negative")
    assert codes(attempt(pathologist, case, "uphold")) == ["hpv"]
    take(pathologist, case, "uphold")
    assert correct(lis, case, requester="Another clinic")["state"] == "signed"
    assert correct(lis, case, hpv="positive")["state"] == "attention"


@pytest.mark.parametrize(
    ("correction", "told"),
    [
        ({"name": "Jane Roe"}, "The name is now Jane Roe, and the report says Test Patient 1"),
        ({"patient_id": "T9"}, "The patient ID is now T9, and the report says T0001"),
        ({"issuer": "North"}, "The issuer is now North, and the report says nothing"),
        ({"birth_date": "1980-02-01"}, "The date of birth is now 1980-02-01, and the report says nothing"),
    ],
)
def test_a_corrected_identity_returns_each_signed_case(
    case, make_case, pathologist, lis, client_for, correction, told
):
    second, unsigned = make_case(patient=case.patient), make_case(patient=case.patient)
    for signed in (case, second):
        take(pathologist, signed, "sign")
    client_for(lis).patch(f"/api/v1/patients/{case.patient_id}/", correction, format="json")
    assert [state_of(one) for one in (case, second, unsigned)] == ["attention", "attention", "open"]
    assert told in client_for(pathologist).get(f"/cases/{case.pk}/review/").text
    assert attempt(pathologist, case, "uphold").json()["code"] == "identity_changed"
    assert take(pathologist, case, "amend", reason="Corrected details").version == 2


@pytest.mark.parametrize(
    ("ordered", "on_form", "raised"),
    [
        ("positive", "negative", True),
        ("negative", "positive", True),
        ("positive", "pending", True),
        ("not_done", "negative", True),
        ("positive", "positive", False),
        ("pending", "positive", False),
        ("", "negative", False),
    ],
)
def test_a_form_whose_hpv_contradicts_the_order_is_a_concern(
    make_case, pathologist, cytotech, ordered, on_form, raised
):
    for user, step, findings in ((pathologist, "sign", HSIL), (cytotech, "release", NILM)):
        case, form = make_case(hpv=ordered), findings | {"hpv": on_form}
        answer = attempt(user, case, step, form)
        assert answer.status_code == (409 if raised else 200)
        if raised:
            assert codes(answer) == ["hpv"]
            assert attempt(user, case, step, form, acknowledged=tokens(answer)).status_code == 200


@pytest.mark.parametrize(("on_form", "printed"), [("", "Positive"), ("pending", None), ("negative", None)])
def test_a_result_that_comes_while_a_negative_is_held_is_not_lost(
    make_case, cytotech, rescreener, lis, monkeypatch, on_form, printed
):
    fix_the_draw(monkeypatch, drawn=True)
    case = make_case(hpv="not_done")
    take(cytotech, case, "release", NILM | {"hpv": on_form})
    assert correct(lis, case, hpv="positive")["state"] == "rescreen"
    report = take(rescreener, case, "rescreen")
    assert (report and report.content["hpv"], case.state) == (printed, "signed" if printed else "referred")


@pytest.fixture
def released(make_case, cytotech, monkeypatch):
    fix_the_draw(monkeypatch, drawn=False)
    case = make_case(hpv="pending")
    take(cytotech, case, "release", NILM | {"comment": "A telling remark"})
    return case


@pytest.mark.parametrize("change", [{"hpv": "positive"}, {"high_risk": True}])
@pytest.mark.parametrize(("finds", "upgraded"), [(NILM, 0), (HSIL, 1)])
def test_a_released_negative_that_turns_out_high_risk_is_rescreened_blind(
    released, cytotech, rescreener, pathologist, lis, client_for, change, finds, upgraded
):
    cytotech.can_rescreen = True
    correct(lis, released, **change)
    assert (released.state, Draw.objects.get().ground) == ("attention", "high_risk")
    assert queue(rescreener, "rescreen") == queue(pathologist, "sign") == [released.pk]
    assert queue(cytotech, "rescreen") == []
    assert "A telling remark" not in client_for(rescreener).get(f"/cases/{released.pk}/review/").text
    assert client_of(rescreener).get("/api/v1/reports/").json()["results"] == []

    assert take(rescreener, released, "rescreen", finds).version == 1
    assert (released.state, queue(rescreener, "rescreen")) == ("attention", [])
    page = client_for(pathologist).get(f"/cases/{released.pk}/review/").text
    assert ("The rescreen differs from the report: HSIL" in page) == bool(upgraded)
    assert ("HPV is now Positive" in page) == ("hpv" in change)
    assert attempt(pathologist, released, "amend", finds, reason="Rescreened").status_code == 200
    lab = client_of(pathologist).get("/api/v1/dashboard/").json()["lab"]
    assert (lab["rescreened"], lab["upgraded"]) == (1, upgraded)


def test_a_pathologist_who_does_not_wait_for_the_rescreen_answers_for_it(
    released, rescreener, pathologist, lis
):
    correct(lis, released, hpv="positive")
    assert codes(attempt(pathologist, released, "amend", reason="HPV result")) == ["rescreen"]
    take(pathologist, released, "amend", reason="HPV result")
    assert (released.state, queue(rescreener, "rescreen")) == ("signed", [])
    assert Draw.objects.get().rescreening.author == pathologist


def test_a_late_negative_result_draws_nothing(released, rescreener, lis):
    correct(lis, released, hpv="negative")
    assert (released.state, Draw.objects.get().ground, queue(rescreener, "rescreen")) == ("attention", "", [])


def test_a_negative_that_was_rescreened_is_not_drawn_again(
    case, cytotech, rescreener, pathologist, lis, monkeypatch
):
    fix_the_draw(monkeypatch, drawn=True)
    take(cytotech, case, "release")
    take(rescreener, case, "rescreen")
    assert correct(lis, case, hpv="positive")["state"] == "attention"
    assert queue(rescreener, "rescreen") == []
    assert attempt(pathologist, case, "amend", reason="HPV result").status_code == 200
