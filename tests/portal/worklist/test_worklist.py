import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from portal import paging
from portal.accessioning.moving import move_case
from portal.accessioning.orders import change_case
from portal.accessioning.patients import save_patient
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.worklist import views
from portal.worklist.next_case import next_case
from tests.desk import blindfold, file_image


@pytest.fixture
def listed(client_for):
    def accessions(user, **query):
        """What the page lists, having checked that the API lists the same."""
        client = client_for(user)
        shown = [case.accession for case, *_ in client.get("/", query).context["rows"]]
        answer = client.get(f"/api/v1/worklist/{query.get('queue', 'open')}/", query).json()
        assert [case["accession"] for case in answer["results"]] == shown
        return shown

    return accessions


def test_the_most_suspicious_come_first_and_the_unreadable_before_the_normal(listed, cytotech, make_case):
    file_image(make_case(accession="normal"), ["NILM"])
    file_image(make_case(accession="blurred"), status="not_assessable")
    file_image(make_case(accession="lesion"), ["HSIL"])

    assert listed(cytotech) == ["lesion", "blurred", "normal"]
    assert listed(cytotech, order="oldest") == ["normal", "blurred", "lesion"]
    assert listed(cytotech, suggestion="normal") == ["normal"]
    assert listed(cytotech, suggestion="unassessed") == ["blurred"]


def test_each_role_has_its_queues(client_for, listed, admin, cytotech, pathologist, make_case):
    make_case(accession="assigned", assignee=cytotech)
    make_case(accession="urgent", priority="urgent")
    make_case(accession="referred", state="referred", assignee=pathologist)
    make_case(accession="held", state="rescreen", assignee=pathologist)
    blindfold(cytotech, make_case(accession="asked", state="signed"), pathologist)

    def tabs(user):
        return {
            queue.key: count.number for queue, count in client_for(user).get("/").context["tabs"] if count
        }

    assert listed(cytotech, queue="mine") == ["asked", "assigned"]
    assert listed(cytotech, queue="unassigned") == listed(cytotech, queue="urgent") == ["urgent"]
    assert listed(pathologist, queue="sign") == ["referred"]
    assert listed(pathologist, queue="rescreen") == ["held"]
    assert tabs(admin) == {"open": 4, "unassigned": 1, "urgent": 1, "unconfirmed": 0, "signed": 1, "all": 5}
    assert set(tabs(pathologist)) - set(tabs(cytotech)) == {"rescreen", "sign"}


@pytest.mark.parametrize(
    ("text", "found"),
    [("c-0001", 1), ("007", 1), ("Two, demo", 1), ("demo", 2), ("%", 0), ("demo nobody", 0)],
)
def test_search_needs_every_word_in_any_order(listed, cytotech, make_case, text, found):
    make_case(patient=Patient.objects.create(identifier="007", name="Demo One"))
    make_case(patient=Patient.objects.create(identifier="8", name="Demo Two"))

    assert len(listed(cytotech, q=text)) == found


def test_nonsense_in_the_address_still_gives_a_list(client_for, cytotech, case):
    nonsense = {"queue": "x", "page": "x", "assignee": "x", "order": "x", "q": "\0"}

    assert case.accession in client_for(cytotech).get("/", nonsense).text


def test_neither_place_nor_filter_gives_a_blind_case_away(listed, cytotech, pathologist, make_case):
    for name, cells in (("first", ["NILM"]), ("second", ["HSIL"]), ("third", ["NILM"])):
        case = make_case(accession=name)
        file_image(case, cells)
        blindfold(pathologist, case, cytotech)

    assert listed(pathologist) == ["first", "second", "third"]
    assert listed(pathologist, suggestion="high") == listed(pathologist, suggestion="normal") == []
    assert listed(cytotech, suggestion="high") == ["second"]


def test_a_longer_list_takes_no_more_queries(client_for, cytotech, make_case):
    client, counts = client_for(cytotech), []
    for _ in range(2):
        for _ in range(3):
            make_case(assignee=cytotech)
        client.get("/")
        with CaptureQueriesContext(connection) as queries:
            client.get("/")
        counts.append(len(queries))

    assert counts[0] == counts[1]


def test_the_next_case_is_urgent_then_suspicious_and_never_a_colleagues(cytotech, pathologist, make_case):
    make_case(rank=3, image_count=1, assignee=pathologist)
    make_case(rank=3, image_count=1, state="signed")
    make_case(priority="urgent")  # no images yet
    referred = make_case(rank=4, image_count=1, state="referred")
    suspicious = make_case(rank=0.9, image_count=1)
    urgent = make_case(rank=0.1, image_count=1, priority="urgent", assignee=cytotech)

    assert next_case(cytotech) == urgent
    assert next_case(cytotech, after=urgent) == suspicious
    assert next_case(pathologist) == referred


def test_an_empty_worklist_offers_the_demo_cases(client_for, cytotech):
    client = client_for(cytotech)
    assert "Load the demo cases" in client.get("/").text

    page = client.post("/demo/", follow=True).text

    assert "Drawn" in page
    assert "Load the demo cases" not in page


def test_search_ignores_accents_and_follows_a_renamed_patient_and_a_moved_case(listed, admin, make_case):
    case, other = make_case(), make_case()
    save_patient(admin, case.patient.pk, name="Zoë Öst-Ng")
    assert listed(admin, q="ZOE ost") == listed(admin, q="zo") == [case.accession]

    move_case(admin, other, patient_id=case.patient.identifier, reason="Misfiled")
    change_case(admin, other, requester="Harbour Clinic")
    assert listed(admin, q="zoë harbour") == [other.accession]
    assert listed(admin, q="Test Patient") == []


def test_counting_stops_early_but_every_page_can_be_reached(
    client_for, cytotech, pathologist, make_case, monkeypatch
):
    monkeypatch.setattr(paging, "COUNTED", 2)
    cases = [make_case(rank=rank) for rank in (0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2)]
    blindfold(cytotech, cases[0], pathologist)
    Case.objects.filter(pk=cases[-1].pk).update(state="rescreen", screener=pathologist)
    client, url, ids = client_for(cytotech), "/api/v1/worklist/open/?page_size=2", []
    assert (client.get(url).json()["count"], client.get(url).json()["exact"]) == (4, False)
    while url:
        answer = client.get(url).json()
        ids, url = ids + [case["id"] for case in answer["results"]], answer["next"]

    assert ids == [cases[n].pk for n in (1, 2, 3, 0, 6, 4, 5)]
    assert (answer["count"], answer["exact"]) == (7, True)


def test_tabs_count_what_a_search_finds_or_say_nothing(client_for, admin, make_case, monkeypatch):
    monkeypatch.setattr(views, "COUNTED", 2)
    for fields in (
        {"priority": "urgent"},
        {"requester": "Rare"},
        {},
        {"state": "signed", "requester": "Rare"},
    ):
        make_case(**fields)

    def tabs(**query):
        return [count and str(count) for _, count in client_for(admin).get("/", query).context["tabs"]]

    # Open, unassigned, urgent, unconfirmed, signed, all, cancelled and archive.
    assert tabs() == ["2+", "2+", "1", "0", "1", "2+", None, None]
    assert tabs(q="rare") == ["1", "1", "0", "0", "1", "2", "0", "0"]
    assert tabs(q="patient") == ["2+", None, None, None, "1", "2+", "0", "0"]
