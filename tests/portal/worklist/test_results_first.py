from datetime import timedelta

import pytest
from django.utils import timezone

from portal.reports import freezing
from tests.desk import blindfold, file_image
from tests.portal.reports.bench import HSIL, LSIL, NILM, take


@pytest.fixture
def signed(make_case, pathologist, second_pathologist, monkeypatch):
    monkeypatch.setattr(freezing, "render_pdf", lambda content, tiles: content["uuid"].encode())
    cases = [make_case() for _ in range(3)]
    file_image(cases[0], ["HSIL"])
    for case, signer, findings in zip(
        cases, (pathologist, second_pathologist, pathologist), (NILM, HSIL, NILM), strict=True
    ):
        take(signer, case, "sign", findings)
    take(second_pathologist, cases[0], "amend", LSIL, reason="A second look")
    return cases


def listed(client, **query):
    return [row[0] for row in client.get("/", {"queue": "signed", **query}).context["rows"]]


def test_the_signed_list_leads_with_the_result_and_filters_by_it(signed, admin, pathologist, client_for):
    (amended, high, negative), client, today = signed, client_for(admin), timezone.localdate()
    page = client.get("/?queue=signed").text
    assert "Second Pathologist" in page and "Amended" in page and "Look first" not in page
    assert listed(client) == [amended, negative, high]
    assert listed(client, result="NILM") == listed(client, signed_by=pathologist.pk) == [negative]
    assert listed(client, result="abnormal", signed_from=today, signed_until=today) == [amended, high]
    assert (
        listed(client, signed_until=today - timedelta(days=1))
        == listed(client, signed_from="9999-12-31")
        == []
    )
    found = client.get("/api/v1/worklist/signed/?result=HSIL").json()["results"]
    assert [row["id"] for row in found] == [high.pk]
    assert "(LSIL)" in client.get(amended.get_absolute_url()).text


def test_a_blind_reader_learns_no_result(signed, cytotech, pathologist, client_for):
    high, client = signed[1], client_for(cytotech)
    blindfold(cytotech, high, pathologist)
    assert high in listed(client)
    assert high not in listed(client, result="HSIL") + listed(client, result="abnormal")
    for path in (high.get_absolute_url(), f"/bench/cases/{high.pk}/", f"/?queue=signed&q={high}"):
        assert "The signed report" not in client.get(path).text


def test_an_admin_finds_every_kind_of_case_in_the_one_list(make_case, admin, client_for):
    kinds = {
        "unconfirmed": make_case(patient_confirmed=False),
        "cancelled": make_case(state="cancelled"),
        "archive": make_case(state="archive", known_result="NILM"),
    }
    make_case()
    assert {queue: listed(client_for(admin), queue=queue) for queue in kinds} == {
        queue: [case] for queue, case in kinds.items()
    }
