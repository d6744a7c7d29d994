import pytest

from portal.reports import rescreen
from portal.reports.blinding import is_blind
from portal.reports.models import Draw
from portal.reports.queues import to_rescreen
from portal.worklist.next_case import next_case
from tests.factories import confirm
from tests.portal.reports.bench import LSIL, NILM, UNSATISFACTORY, add_field, attempt, fix_the_draw, take

pytestmark = pytest.mark.usefixtures("no_pdf")


@pytest.fixture
def held(case, cytotech, monkeypatch):
    fix_the_draw(monkeypatch, drawn=True)
    add_field(case, ["NILM"])
    take(cytotech, case, "release", NILM | {"comment": "First reading"})
    return case


def test_a_drawn_negative_is_held_until_a_colleague_agrees(held, rescreener, client_for, lis):
    assert (held.state, list(to_rescreen(rescreener))) == ("rescreen", [held])
    assert client_for(lis).get("/api/v1/reports/feed/").json()["results"] == []
    report = take(rescreener, held, "rescreen", NILM | {"comment": "Second reading"})
    assert (held.state, report.result) == ("signed", "NILM")
    assert report.content["comment"] == "First reading\n\nSecond reading"
    assert report.content["screened_by"] == "First Cytotechnologist"
    assert not is_blind(rescreener, held)


def test_the_draw_happens_once_and_cannot_be_got_round(held, cytotech, pathologist):
    for user, step in ((cytotech, "release"), (cytotech, "refer"), (pathologist, "sign")):
        assert attempt(user, held, step).json()["code"] == "not_now"
    assert attempt(cytotech, held, "rescreen").status_code == 403
    cytotech.can_rescreen = True
    assert attempt(cytotech, held, "rescreen").json()["code"] == "not_now"
    assert (Draw.objects.count(), held.state) == (1, "rescreen")


@pytest.mark.parametrize("findings", [LSIL, UNSATISFACTORY, NILM | {"organisms": ["trichomonas"]}])
def test_a_rescreen_that_differs_goes_to_a_pathologist(held, rescreener, pathologist, findings):
    assert take(rescreener, held, "rescreen", findings) is None
    assert (held.state, next_case(pathologist)) == ("referred", held)


def test_flagged_cells_that_the_blind_hid_stop_the_release(held, rescreener):
    add_field(held, ["HSIL"])
    assert take(rescreener, held, "rescreen") is None
    assert held.state == "referred"


def test_a_rescreener_cannot_overrule_their_own_abnormal_label(held, rescreener):
    confirm(held.images().get().cells.get(), "LSIL", rescreener)
    assert take(rescreener, held, "rescreen") is None
    assert held.state == "referred"


def test_high_risk_patients_are_always_drawn(make_case, cytotech, pathologist, monkeypatch):
    fix_the_draw(monkeypatch, drawn=False)
    earlier = make_case()
    take(pathologist, earlier, "sign", LSIL)
    cases = [
        make_case(high_risk=True),
        make_case(hpv="positive"),
        make_case(patient=earlier.patient),
        make_case(),
    ]
    for case in cases:
        take(cytotech, case, "release")
    assert [case.state for case in cases] == ["rescreen", "rescreen", "rescreen", "signed"]


def test_one_in_ten_is_drawn_even_if_chance_never_picks_one(make_case, cytotech, monkeypatch):
    monkeypatch.setattr(rescreen.secrets, "randbelow", lambda sides: sides - 1)
    for released in range(1, 13):
        take(cytotech, make_case(), "release")
        assert Draw.objects.filter(ground="random").count() * 10 >= released
    assert Draw.objects.filter(ground="random").count() == 2
