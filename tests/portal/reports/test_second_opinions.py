import pytest

from portal.accessioning.ranking import refresh_rank
from portal.audit.trail import record
from portal.reports.blinding import is_blind
from portal.reports.queues import second_opinions
from tests.factories import confirm
from tests.portal.reports.bench import (
    HSIL,
    NILM,
    SCREENED,
    UNSATISFACTORY,
    add_field,
    attempt,
    client_of,
    codes,
    fix_the_draw,
    take,
)

pytestmark = pytest.mark.usefixtures("no_pdf")


def ask(user, case, reader):
    return client_of(user).post(
        f"/api/v1/cases/{case.pk}/opinion-requests/", {"reader": reader.pk}, format="json"
    )


def everything_about(case, client):
    """Each page and endpoint that speaks of the case, by its address."""
    image = case.images().get()
    pages = ["/?queue=all", *(f"/cases/{case.pk}/{part}" for part in ("", "review/", "report/"))]
    pages.append(f"/patients/{case.patient_id}/")
    api = [f"cases/{case.pk}/{part}" for part in ("", "sign-out/", "draft/", "gallery/")]
    api += [
        "cases/",
        "images/",
        f"images/{image.pk}/",
        f"cells/{image.cells.get().pk}/",
        "reports/",
        "reports/feed/",
    ]
    api += [f"reports/{report.pk}/{part}" for report in case.reports.all() for part in ("", "fhir/")]
    return {url: client.get(url).text for url in [*pages, *(f"/api/v1/{path}" for path in api)]}


def showing(secrets, texts):
    return {url for url, text in texts.items() if any(secret in text for secret in secrets)}


SECRETS = (
    "A telling remark",
    "0.876",
    "87.6",
    "SCC?",
    "Squamous carcinoma,",
    ">Squamous carcinoma<",
    '"suggestion":"SCC"',
)


def test_a_second_reader_is_blind_everywhere_until_they_answer(
    case, pathologist, second_pathologist, client_for
):
    confirm(add_field(case, ["SCC"], abnormal=0.876).cells.get(), "SCC", pathologist)
    refresh_rank(case)
    take(pathologist, case, "sign", SCREENED | {"squamous": "SCC", "comment": "A telling remark"})
    assert ask(pathologist, case, second_pathologist).status_code == 201
    client = client_for(second_pathologist)

    assert list(second_opinions(second_pathologist)) == [case]
    assert showing(SECRETS, everything_about(case, client)) == set()
    assert client.get(f"/api/v1/reports/{case.reports.get().pk}/pdf/").status_code == 404
    assert attempt(second_pathologist, case, "amend", HSIL, reason="x").json()["code"] == "not_now"

    take(second_pathologist, case, "second-opinion", HSIL)
    assert len(showing(SECRETS, everything_about(case, client))) >= 10
    assert case.state == "attention"  # the two differ, so a pathologist looks again


def test_a_rescreener_is_blind_everywhere(case, cytotech, rescreener, pathologist, client_for, monkeypatch):
    fix_the_draw(monkeypatch, drawn=True)
    add_field(case, ["SCC"], abnormal=0.876)
    refresh_rank(case)
    take(cytotech, case, "release", NILM | {"comment": "A telling remark"})
    for reader in (rescreener, pathologist):
        assert showing(SECRETS, everything_about(case, client_for(reader))) == set()
    assert showing(SECRETS, everything_about(case, client_for(cytotech)))


def test_only_a_fresh_reader_can_be_asked(case, cytotech, rescreener, pathologist, second_pathologist, admin):
    confirm(add_field(case, ["LSIL"]).cells.get(), "LSIL", rescreener)
    take(cytotech, case, "refer", HSIL)
    readers = (pathologist, cytotech, rescreener, admin, second_pathologist, second_pathologist)
    assert [ask(pathologist, case, reader).status_code for reader in readers] == [
        400,
        400,
        400,
        400,
        201,
        400,
    ]


def test_a_request_holds_the_signature_until_withdrawn(case, pathologist, second_pathologist):
    url = f"/api/v1/opinion-requests/{ask(pathologist, case, second_pathologist).json()['id']}/"
    assert codes(attempt(pathologist, case, "sign", HSIL)) == ["second_opinions"]
    assert client_of(second_pathologist).delete(url).status_code == 400
    assert client_of(pathologist).delete(url).status_code == 204
    assert not is_blind(second_pathologist, case)
    assert attempt(pathologist, case, "sign", HSIL).status_code == 200


DISSENTS = [HSIL, UNSATISFACTORY, NILM | {"changes": ["reactive"]}]


@pytest.mark.parametrize("opinion", DISSENTS)
def test_a_cytotechnologist_cannot_release_over_a_second_opinion(case, cytotech, pathologist, opinion):
    ask(cytotech, case, pathologist)
    take(pathologist, case, "second-opinion", opinion)
    assert attempt(cytotech, case, "release").json().get("code") == "must_refer"
    assert (case.state, case.reports.count()) == ("open", 0)


@pytest.mark.parametrize(("opinion", "state"), [*((one, "referred") for one in DISSENTS), (NILM, "signed")])
def test_a_rescreen_cannot_release_over_a_second_opinion_that_came_meanwhile(
    case, cytotech, rescreener, pathologist, monkeypatch, opinion, state
):
    fix_the_draw(monkeypatch, drawn=True)
    ask(cytotech, case, pathologist)
    take(cytotech, case, "release")
    take(pathologist, case, "second-opinion", opinion)
    take(rescreener, case, "rescreen")
    assert case.state == state


@pytest.fixture
def blind_admin(case, make_case, pathologist, second_pathologist, client_for):
    """An admin who was asked about a signed HSIL. A negative was signed before it, and another after."""
    take(pathologist, make_case(patient=case.patient), "sign")
    cell = add_field(case, ["HSIL"]).cells.get()
    record(pathologist, "cells.labelled", case, cells=[cell.pk], label="HSIL")
    take(pathologist, case, "sign", HSIL)
    take(pathologist, make_case(), "sign")
    ask(pathologist, case, second_pathologist)
    second_pathologist.is_admin = True
    second_pathologist.save()
    return client_for(second_pathologist)


def test_the_audit_trail_does_not_lift_the_blind(blind_admin, case, second_pathologist, admin, client_for):
    def telling(client):
        return ["HSIL" in client.get(url).text for url in ("/audit/", "/api/v1/audit/")]

    record(admin, "user.logged_in")
    assert telling(blind_admin) == [False, False] and telling(client_for(admin)) == [True, True]
    page = blind_admin.get("/audit/").text
    assert "reading blind" in page and "User logged in" in page and "Report signed" in page
    take(second_pathologist, case, "second-opinion", HSIL)
    assert telling(blind_admin) == [True, True]


def test_the_dashboard_does_not_lift_the_blind(blind_admin, case, second_pathologist):
    def seen():
        figures = blind_admin.get("/api/v1/dashboard/").json()
        abnormal = [tally["abnormal_percent"] for tally in (figures["lab"], *figures["readers"])]
        return abnormal, figures["open_look_backs"], figures["left_out_as_blind"]

    for path in ("/api/v1/dashboard/", "/dashboard/", "/dashboard/figures.csv"):
        assert "withheld until you have given your second opinion" in blind_admin.get(path).text
    take(second_pathologist, case, "second-opinion", HSIL)
    assert seen() == ([33.33, 33.33], 1, 0)


def test_a_blind_readers_feed_waits_rather_than_skip(blind_admin, case, second_pathologist):
    first = blind_admin.get("/api/v1/reports/feed/").json()
    assert ([one["result"] for one in first["results"]], first["more"]) == (["NILM"], False)
    take(second_pathologist, case, "second-opinion", HSIL)
    rest = blind_admin.get("/api/v1/reports/feed/", {"after": first["cursor"]}).json()
    assert [one["result"] for one in rest["results"]] == ["HSIL", "NILM"]
