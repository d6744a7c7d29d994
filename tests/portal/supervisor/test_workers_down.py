import uuid

from celery import Task
from kombu.exceptions import OperationalError

from tests.portal.reports.bench import HSIL, add_field, take
from tests.portal.uploads import upload


def test_viewing_labelling_and_reporting_need_no_worker_or_broker(
    client_for, pathologist, case, run_tasks, monkeypatch
):
    attempts = []

    def unreachable(task, *ids):
        attempts.append(task.name)
        raise OperationalError

    monkeypatch.setattr(Task, "delay", unreachable)
    image, client = add_field(case, ["HSIL"]), client_for(pathologist)
    missed = {"x": 300, "y": 300, "label": "HSIL", "action": uuid.uuid4()}

    with run_tasks():
        queued = upload(client, accession=case.accession, patient_id=case.patient.identifier).json()
        assert client.get(f"/cases/{case.pk}/review/").status_code == 200
        assert client.get(f"/api/v1/cases/{case.pk}/gallery/").status_code == 200
        assert client.post(f"/api/v1/images/{image.pk}/cells/", missed, format="json").status_code < 300
        report = take(pathologist, case, "sign", HSIL)

    assert len(attempts) == 2 and queued["status"] == "queued"
    assert (case.state, case.confirmed) == ("signed", "HSIL")
    assert client.get(f"/api/v1/reports/{report.pk}/pdf/").getvalue().startswith(b"%PDF")
