from playwright.sync_api import expect

from portal.audit.models import Event
from portal.audit.trail import record
from tests.browser import assert_accessible, log_in
from tests.portal.reports.bench import HSIL, add_field, take


def test_rows_name_what_they_hold_by_id(page, live_server, admin, cytotech, pathologist, camera, case):
    image = add_field(case, ["HSIL"], name="<b>left</b> field.png")
    report = take(pathologist, case, "sign", HSIL)
    record(admin, "user.changed", cytotech)
    record(admin, "token.issued", camera)
    record(admin, "image.viewed", image, case=case)
    record(admin, "cases.listed", ids=[case.pk] * 14)
    record(admin, "reports.listed", reports=[report.pk])
    record(admin, "case.referred", case, acknowledged={"held_images": [image.pk]})
    Event.objects.create(actor="Lab Admin", action="image.retried", target_type="image", target_id="987654")

    log_in(page, live_server.url, "admin")
    page.goto(f"{live_server.url}/audit/")

    for action, words in {
        "User changed": "First Cytotechnologist (cytotech)",
        "Token issued": "Bench camera",
        "Image viewed": "<b>left</b> field.png",
        "Report signed": "C-0001 version 1",
        "Cases listed": "C-0001, and 2 more",
        "Reports listed": "C-0001 version 1",
        "Case referred": "held images <b>left</b> field.png",
        "Image retried": "image 987654",
    }.items():
        expect(page.get_by_role("row").filter(has_text=action).last).to_contain_text(words, timeout=2000)
    assert_accessible(page)


def test_naming_a_page_of_rows_takes_a_few_queries(client_for, admin, case, django_assert_max_num_queries):
    for _ in range(20):
        record(admin, "image.viewed", add_field(case), case=case)
    client = client_for(admin)
    for url in ("/audit/", "/api/v1/audit/"):
        with django_assert_max_num_queries(18):
            assert client.get(url).text.count("field.png") == 20


def test_rows_are_found_by_an_identifier_that_has_been_corrected(
    client_for, admin, cytotech, case, make_case
):
    client, other = client_for(admin), make_case()
    for each in (case, other):
        record(cytotech, "case.viewed", each)
    for patient_id, accession in (("Ö-17", "É-2"), ("T9", "C-9")):
        assert (
            client.patch(f"/api/v1/patients/{case.patient_id}/", {"patient_id": patient_id}).status_code
            == 200
        )
        assert client.patch(f"/api/v1/cases/{case.pk}/", {"accession": accession}).status_code == 200
    client.patch(f"/api/v1/users/{cytotech.pk}/", {"username": "married"}, format="json")

    def viewed(**query):
        found = client.get("/api/v1/audit/", {"action": "case viewed", **query}).json()["results"]
        return [row["case"] for row in found]

    for text in ("T0001", "Ö-17", "T9", "c-0001", "é-2", "C-9"):
        assert viewed(search=text) == [case.pk], text
    assert viewed(search="T000") == []
    Event.objects.create(actor="Another Name", user=cytotech, action="case.viewed")
    assert len(viewed(actor="cytotech")) == 3
