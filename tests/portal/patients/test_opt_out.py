"""A patient who opts out neither teaches nor validates a model, and her cases are read as usual."""

import pytest

from annotations.exchange import material
from annotations.learning.runs import queue_run
from annotations.learning.snapshots import take_snapshot
from annotations.learning.teaching import teaching_queue
from annotations.review.similar import similar_confirmed
from portal.accessioning.merging import merge_patients
from portal.accessioning.moving import slide_of
from portal.audit.models import Event
from portal.learning.known_results import known_results
from tests.factories import confirm
from tests.learning_lab import add_patient, remembered
from tests.portal.forms import fill


@pytest.fixture
def cases(make_case):
    made = [make_case(state="archive", known_result="HSIL", image_count=1) for _ in range(2)]
    for seed, case in enumerate(made):
        case.cell = confirm(
            add_patient(remembered(seed)("HSIL", 2), "training", slide_of(case, ""))[0], "HSIL"
        )
    return made


def learnt_from():
    snapshot = take_snapshot(known_results())
    return [{row.subject for row in rows.all()} for rows in (snapshot.cells, snapshot.cases)]


def test_nothing_of_hers_teaches_or_leaves_until_she_changes_her_mind(client_for, admin, cases):
    client, (hers, other) = client_for(admin), cases
    run = queue_run("refit", results=known_results())
    assert len(teaching_queue()) == 2 and len(similar_confirmed(other.cell)) == 1

    fill(client, f"/patients/{hers.patient_id}/edit/", training_opt_out="on")

    run.refresh_from_db()
    assert (run.status, run.active) == ("cancelled", False)
    assert learnt_from() == [{other.patient.subject_key}] * 2
    assert [one.subject for one in material.of_snapshot(run.snapshot)] == [other.patient.subject_key]
    assert [cell.image for cell in teaching_queue()] == [other.cell.image]
    assert similar_confirmed(other.cell) == []
    assert "opted out" in client.get(f"/api/v1/cases/{hers.pk}/export/", {"layout": "coco"}).text
    assert Event.objects.get(action="patient.changed").details == {"training_opt_out": "False → True"}
    hers.refresh_from_db()
    assert hers.revision == 0

    client.patch(f"/api/v1/patients/{hers.patient_id}/", {"training_opt_out": False}, format="json")
    assert learnt_from() == [{case.patient.subject_key for case in cases}] * 2


@pytest.mark.parametrize("who", [0, 1])
def test_a_merge_keeps_the_wish_of_either_record(client_for, admin, cases, who):
    client_for(admin).patch(f"/api/v1/patients/{cases[who].patient_id}/", {"training_opt_out": True})
    kept = merge_patients(admin, *(case.patient for case in cases), reason="One", despite_differences=True)
    assert kept.training_opt_out and teaching_queue() == []
