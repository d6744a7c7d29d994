import pytest

from portal.accessioning.cancelling import cancel_case, reinstate_case
from portal.accessioning.ranking import refresh_rank
from portal.cases.models import Case
from portal.reports.drafts import save_draft
from portal.reports.findings import Findings
from portal.reports.second_opinions import ask
from portal.worklist.next_case import next_case
from tests.factories import confirm
from tests.portal.forms import fill
from tests.portal.reports.bench import NILM, add_field, attempt, fix_the_draw, state_of, take
from tests.portal.uploads import upload

ORDER = {"accession": "A1", "patient_id": "P1", "specimen": "liquid_based", "order_number": "PL-7"}


def test_an_order_keeps_its_specimen_and_number_and_can_be_cancelled(client_for, lis, camera):
    client = client_for(lis)
    ordered = client.post("/api/v1/cases/", ORDER, format="json").json()
    assert (ordered["specimen"], ordered["order_number"]) == ("liquid_based", "PL-7")
    for query in ("order_number=PL-7", "search=pl-7"):
        assert len(client.get(f"/api/v1/cases/?{query}").json()["results"]) == 1

    for _ in range(2):
        answer = client.post(f"/api/v1/cases/{ordered['id']}/cancel/", {"reason": "Vial leaked"}).json()
        assert (answer["state"], answer["cancel_reason"], answer["revision"]) == (
            "cancelled",
            "Vial leaked",
            2,
        )
    assert client.post("/api/v1/cases/", ORDER, format="json").json()["code"] == "cancelled"
    assert upload(client_for(camera)).json()["code"] == "cancelled"
    assert client.post(f"/api/v1/cases/{ordered['id']}/reinstate/").json()["state"] == "open"


def test_a_cancelled_case_leaves_every_worklist_and_keeps_what_was_entered(
    case, client_for, admin, pathologist, cytotech
):
    cell = confirm(add_field(case, ["HSIL"]).cells.get(), reader=pathologist)
    refresh_rank(case)
    save_draft(pathologist, case, version=0, findings=Findings(comment="Half written"))
    ask(pathologist, case, cytotech.pk)

    fill(client_for(admin), f"/cases/{case.pk}/cancel/", reason="Ordered twice")

    for reader, step in ((pathologist, "sign"), (cytotech, "second-opinion")):
        assert next_case(reader) is None
        for queue in ("open", "mine", "all"):
            assert case.accession not in client_for(reader).get(f"/?queue={queue}").text
        assert attempt(reader, case, step).json()["code"] == "not_now"
    assert client_for(admin).get("/api/v1/dashboard/").json()["backlog"] == 0
    assert "Ordered twice" in client_for(pathologist).get(f"/cases/{case.pk}/review/").text

    client_for(admin).post(f"/cases/{case.pk}/reinstate/")
    cell.refresh_from_db()
    assert next_case(pathologist) == next_case(cytotech) == case
    assert (cell.label, case.drafts.get().findings["comment"]) == ("HSIL", "Half written")
    assert Case.objects.get().rank > 0


def test_a_signed_case_cannot_be_cancelled(case, client_for, lis, pathologist):
    take(pathologist, case, "sign")
    answer = client_for(lis).post(f"/api/v1/cases/{case.pk}/cancel/", {"reason": "Late"})
    assert (answer.status_code, state_of(case)) == (409, "signed")


@pytest.mark.parametrize("step", ["release", "refer"])
def test_cancelling_and_reinstating_is_no_way_round_a_second_reader(step, case, admin, cytotech, monkeypatch):
    fix_the_draw(monkeypatch, drawn=True)
    take(cytotech, case, step, NILM)
    cancel_case(admin, case, reason="By mistake")
    assert reinstate_case(admin, case).state == "referred"
