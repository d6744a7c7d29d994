"""A file that is refused or held shows on its case, so that the reader knows that a field is missing."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from portal.audit.models import Event
from portal.cases.models import Case
from portal.intake import uploads
from portal.intake.models import Upload
from tests.browser import assert_accessible, log_in
from tests.desk import file_image, gallery_of
from tests.factories import png
from tests.portal.reports.bench import attempt
from tests.portal.uploads import upload


@pytest.fixture
def send(client_for, camera, case):
    own = {"accession": case.accession, "patient_id": case.patient.identifier}
    return lambda data=None, **fields: upload(client_for(camera), data, **{**own, **fields})


@pytest.fixture
def refused(client_for, cytotech):
    return lambda: client_for(cytotech).get("/api/v1/refused-files/").json()["results"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": png()[:200]}, "cut short"),
        ({"patient_id": "someone else"}, "another patient"),
        ({"microns_per_pixel": 250}, "microns_per_pixel"),
        ({"kind": "slide"}, "slide"),
    ],
)
def test_a_refusal_shows_once_and_withholds_nilm_until_it_is_dismissed(
    send, refused, client_for, cytotech, case, fields, cause
):
    file_image(case, ["NILM"])
    fields, reader = {"data": png(), **fields}, client_for(cytotech)
    assert {send(**fields).status_code for _ in range(2)} <= {400, 409}

    [trace] = refused()
    assert (trace["case"], trace["name"], trace["sender"]) == (case.pk, "field.png", "Bench camera")
    assert cause in gallery_of(reader, case)["left_out"][0]
    assert cause in reader.get(case.get_absolute_url()).text
    assert "1 refused" in reader.get("/").text
    assert Case.objects.values_list("suggestion", "rank").get() == ("", 0.5)

    reader.delete(f"/api/v1/refused-files/{trace['id']}/")
    assert (refused(), Case.objects.get().suggestion) == ([], "NILM")
    assert Event.objects.filter(action="image.refusal_dismissed", case_id=case.pk).exists()


def test_a_refusal_before_the_case_was_opened_shows_when_it_is(send, refused):
    send(b"broken", accession="new-1", patient_id="P9")
    assert refused() == []
    opened = send(accession="NEW-1", patient_id="P9").json()["case"]
    assert [trace["case"] for trace in refused()] == [opened]


def test_the_same_bytes_clear_a_refusal_and_the_same_name_does_not(send, refused):
    data = png()
    send(data, patient_id="P9")
    send()
    assert len(refused()) == 1
    send(data, accession="B2", patient_id="P9")
    assert refused() == []


def test_only_the_patients_own_file_reopens_a_signed_case(send, case):
    Case.objects.update(state="signed")
    send(patient_id="someone else")
    assert Case.objects.get().state == "signed"
    send(b"broken")
    assert Case.objects.get().state == "attention"


def test_a_slide_that_never_arrives_whole_is_traced(client_for, camera, case, refused):
    own = {"accession": case.accession, "patient_id": case.patient.identifier}
    for name, size in (("huge.svs", 10**12), ("cut.svs", 10**6)):
        client_for(camera).post("/api/v1/uploads/", {**own, "name": name, "size": size})
    Upload.objects.update(touched_at=timezone.now() - timedelta(days=8))
    uploads.sweep(at_start=False)
    assert [trace["name"] for trace in refused()] == ["huge.svs", "cut.svs"]


def test_the_reader_sees_them_arrive(page, live_server, send, cytotech, case):
    file_image(case, ["NILM"])
    log_in(page, live_server.url, "cytotech")
    page.goto(f"{live_server.url}/cases/{case.pk}/review/")
    page.wait_for_selector(".tile")
    data = png(64, 48)
    send(data, accession="B2", patient_id="P9")
    send(data)
    send(b"broken", name="<i>second.png")
    expect(page.locator("#left-out")).to_contain_text("<i>second.png was refused")
    expect(page.locator("#left-out")).to_contain_text("1 image is held")

    page.goto(live_server.url)
    expect(page.get_by_role("row").filter(has_text=case.accession)).to_contain_text("1 held 1 refused")
    page.goto(live_server.url + case.get_absolute_url())
    assert_accessible(page)
    page.get_by_role("button", name="Nothing is missing").click()
    expect(page.locator("main")).not_to_contain_text("was refused")


def test_whoever_signs_is_asked_about_a_refused_file(send, pathologist, case):
    send(b"broken")
    asked = attempt(pathologist, case, "sign").json()["concerns"]
    assert [concern["code"] for concern in asked] == ["refused_files"]
