import pytest
from django.db import IntegrityError, transaction

from portal.audit.models import Event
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
