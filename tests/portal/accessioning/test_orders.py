from datetime import date

import pytest

from portal.accessioning.moving import slide_of
from portal.accessioning.ranking import refresh_rank
from portal.audit.models import Event
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.reports.models import SecondOpinion
from tests.factories import make_image
from tests.portal.forms import fill
from tests.portal.uploads import upload

ORDER = {"accession": "A1", "patient_id": "P1", "name": "Test Patient", "birth_date": "1980-02-01"}


@pytest.fixture
def order(client_for, lis):
    client = client_for(lis)
    return lambda **fields: client.post("/api/v1/cases/", {**ORDER, **fields}, format="json")


def test_an_order_confirms_and_completes_a_case_that_a_camera_opened(order, client_for, camera):
    upload(client_for(camera))
    response = order(hpv="positive", priority="urgent")

    assert response.status_code == 200
    case = Case.objects.get()
    assert (case.patient_confirmed, case.hpv, case.urgent, case.image_count) == (True, "positive", True, 1)
    assert (case.patient.name, case.patient.birth_date) == ("Test Patient", date(1980, 2, 1))


def test_an_order_for_someone_else_leaves_the_camera_s_case_unconfirmed(order, client_for, camera):
    upload(client_for(camera), patient_id="the last one")
    assert order().status_code == 409
    assert not Case.objects.get().patient_confirmed


def test_a_person_confirms_the_patient(client_for, cytotech, make_case):
    case, client = make_case(patient_confirmed=False), client_for(cytotech)
    assert "Confirm patient" in client.get(case.get_absolute_url()).text

    client.post(f"/cases/{case.pk}/confirm-patient/")

    case.refresh_from_db()
    assert (case.patient_confirmed, case.revision) == (True, 1)
    assert Event.objects.get(action="case.patient_confirmed").user == cytotech


def test_ordering_twice_changes_nothing(order):
    first, again = order(), order(name="PATIENT, Test")
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())


@pytest.mark.parametrize("other", [{"name": "Another Patient"}, {"birth_date": "1980-01-02"}])
def test_a_known_id_with_another_name_or_birth_date_is_refused(order, other):
    order()
    assert order(accession="A2", **other).status_code == 409
    assert Case.objects.count() == 1


@pytest.mark.parametrize("field", ["birth_date", "collected_on", "last_period"])
def test_a_date_in_the_future_is_refused(order, field):
    assert list(order(**{field: "2999-01-01"}).json()["fields"]) == [field]
    assert not Patient.objects.exists()


def test_the_admin_s_form_orders_a_case_and_keeps_what_was_typed_on_a_refusal(client_for, admin, case):
    client = client_for(admin)
    refused = fill(client, "/cases/new/", **ORDER | {"accession": case.accession}, history="Typed text")
    assert "belongs to another patient" in refused.text and "Typed text" in refused.text

    response = fill(client, "/cases/new/", **ORDER, requester="Clinic 4")
    assert response.url == Case.objects.get(requester="Clinic 4", patient_confirmed=True).get_absolute_url()


def test_a_stale_tab_saves_only_what_was_typed_into_it(client_for, admin, lis, case):
    client, url = client_for(admin), f"/cases/{case.pk}/edit/"
    tab = client.get(url)
    client_for(lis).patch(f"/api/v1/cases/{case.pk}/", {"hpv": "positive", "high_risk": True}, format="json")

    fill(client, url, tab, requester="Clinic 4")

    now = Case.objects.get()
    assert (now.hpv, now.high_risk, now.requester) == ("positive", True, "Clinic 4")
    assert now.received_at == case.received_at


def test_cases_are_assigned_only_to_readers_and_that_makes_no_report_stale(
    client_for, admin, cytotech, make_case
):
    cases, client = [make_case().pk, make_case().pk], client_for(admin)
    client.post("/cases/assign/", {"cases": cases, "change": "assignee", "assignee": cytotech.pk})
    client.post("/cases/assign/", {"cases": cases, "change": "urgent"})
    unchosen = client.post("/cases/assign/", {"cases": cases, "change": "assignee"}, follow=True)
    assert "Choose a reader first." in unchosen.text

    assert set(Case.objects.values_list("assignee", "priority", "revision")) == {(cytotech.pk, "urgent", 0)}
    assert client.patch(f"/api/v1/cases/{cases[0]}/", {"assignee": admin.pk}).status_code == 400


def test_the_api_cannot_set_a_case_s_state_or_patient(client_for, lis, make_case):
    case = make_case(patient_confirmed=False)
    fields = {"state": "signed", "patient_confirmed": True, "patient": 99}
    answer = client_for(lis).patch(f"/api/v1/cases/{case.pk}/", fields, format="json").json()
    assert (answer["state"], answer["patient_confirmed"], answer["patient"]["id"]) == (
        "open",
        False,
        case.patient_id,
    )


def test_renaming_a_patient_makes_her_open_reports_stale_and_is_audited(client_for, admin, case):
    fill(client_for(admin), f"/patients/{case.patient_id}/edit/", name="Renamed")

    assert Case.objects.get().revision == 1
    assert Event.objects.get(action="patient.changed").details == {"name": f"{case.patient.name} → Renamed"}


def test_a_patient_s_id_cannot_be_given_twice(client_for, admin):
    client = client_for(admin)
    answers = [
        client.post("/api/v1/patients/", {"patient_id": "7", "issuer": name}) for name in ("N", "S", "n")
    ]
    assert [answer.status_code for answer in answers] == [201, 201, 400]


def test_lists_are_filtered_and_paged(client_for, lis, make_case):
    cases = [make_case(priority="urgent" if n < 3 else "routine") for n in range(5)]
    client = client_for(lis)

    page = client.get("/api/v1/cases/?priority=urgent&page_size=2&page=2").json()
    assert (page["count"], [row["id"] for row in page["results"]]) == (3, [cases[0].pk])
    make_case(patient_confirmed=False)
    counts = [
        client.get(f"/api/v1/cases/?patient_confirmed={word}").json()["count"]
        for word in ("true", "false", "")
    ]
    assert counts == [5, 1, 6]
    found = client.get("/api/v1/patients/?search=patient+t0004").json()["results"]
    assert [row["id"] for row in found] == [cases[3].patient_id]


@pytest.mark.parametrize("url", ["/api/v1/cases/", "/api/v1/images/", "/patients/", "/audit/"])
def test_a_longer_list_takes_no_more_queries(
    url, client_for, admin, make_case, django_assert_max_num_queries
):
    for _ in range(15):
        make_image(slide_of(make_case(), ""))
    client = client_for(admin)
    for case in Case.objects.all():
        client.get(case.get_absolute_url())
    with django_assert_max_num_queries(9):
        assert client.get(url).status_code == 200


def test_findings_are_kept_from_a_lis_and_from_a_blind_reader(client_for, lis, pathologist, cytotech, case):
    image = make_image(slide_of(case, ""), ["HSIL"])
    refresh_rank(case)
    SecondOpinion.objects.create(case=case, asked_by=cytotech, reader=pathologist)

    assert client_for(cytotech).get(f"/api/v1/cases/{case.pk}/").json()["suggestion"] == "HSIL"
    for actor in (lis, pathologist):
        [row] = client_for(actor).get("/api/v1/cases/").json()["results"]
        assert (row["suggestion"], row["abnormal"], row["rank"]) == (None, None, None)
    result = client_for(pathologist).get(f"/api/v1/images/{image.pk}/").json()
    assert (result["suggestion"], result["abnormal"], result["cells"]) == (None, None, [])


def test_names_stay_text_on_every_page(client_for, admin, make_case):
    name = "<img src=x>"
    case = make_case(accession=name, history=name, patient=Patient.objects.create(identifier=name, name=name))
    make_image(slide_of(case, name), status="failed", name=name)
    for url in (
        case.get_absolute_url(),
        case.patient.get_absolute_url(),
        "/",
        "/images/stuck/",
        "/audit/",
    ):
        text = client_for(admin).get(url).text
        assert name not in text and "&lt;img src=x&gt;" in text
