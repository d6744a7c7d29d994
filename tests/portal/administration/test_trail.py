import pytest
from django.db import IntegrityError, transaction

from portal.audit.models import Event, described
from portal.audit.trail import record
from tests.portal.uploads import upload


@pytest.mark.parametrize("tamper", [lambda rows: rows.update(actor="Nobody"), lambda rows: rows.delete()])
def test_the_database_refuses_to_change_or_delete_a_row(admin, case, tamper):
    record(admin, "case.viewed", case)
    with pytest.raises(IntegrityError, match="only added"), transaction.atomic():
        tamper(Event.objects.all())
    assert Event.objects.get().actor == "Lab Admin"


def test_an_admin_finds_who_touched_a_case(client_for, admin, camera, cytotech, case, make_case):
    upload(client_for(camera), accession=case.accession, patient_id=case.patient.identifier)
    client_for(cytotech).get(f"/api/v1/cases/{case.pk}/")
    client_for(cytotech).get(case.patient.get_absolute_url())
    client_for(cytotech).get(make_case().get_absolute_url())
    client = client_for(admin)

    def found(query):
        return [
            (row["actor"], row["action"]) for row in client.get(f"/api/v1/audit/?{query}").json()["results"]
        ]

    assert found(f"search={case.accession}") == [
        (cytotech.name, "case.viewed"),
        (camera.name, "image.submitted"),
    ]
    assert found(f"search={case.patient.identifier}&actor=first&action=patient+viewed") == [
        (cytotech.name, "patient.viewed")
    ]
    assert found("until=2001-01-01") == []
    assert "Image submitted" in client.get(f"/audit/?search={case.accession}").text


def test_a_username_finds_a_renamed_persons_rows(client_for, admin, cytotech, case):
    for name in ("Reader A", "Reader B"):
        cytotech.name = name
        record(cytotech, "case.viewed", case)
    found = client_for(admin).get("/api/v1/audit/", {"actor": cytotech.username}).json()["results"]
    assert [row["actor"] for row in found] == ["Reader B", "Reader A"]


def test_details_are_shown_in_words():
    details = {"blind": False, "acknowledged": {"held_images": [4, 5]}, "none": {}, "new": 0, "why": None}
    assert described(details) == [
        ("blind", "no"),
        ("acknowledged", "held images 4, 5"),
        ("new", "0"),
    ]
