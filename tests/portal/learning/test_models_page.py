"""The Models pages and their API, on runs whose training is scripted."""

import io
import re
import zipfile

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from annotations.learning import gate, runs
from annotations.learning.scorecard import Calls
from annotations.models import Cell, LabLabel, ModelVersion, TrainingRun
from diagnosis.labels import ABNORMAL
from portal.audit.models import Event
from portal.celery import TRAINING, app
from portal.learning import tasks, training_data
from tests.desk import blindfold, file_image
from tests.factories import confirm, make_model, png

LABELS = ["HSIL", "LSIL", "NILM", "NILM"]


@pytest.fixture
def cells(case, monkeypatch):
    """A reviewed case, on which every candidate finds the HSIL cell that the live model misses."""
    make_model(live=True)
    cells = [confirm(cell) for cell in file_image(case, LABELS).cells.order_by("id")]

    def calls(labels):
        return Calls(
            labels, np.array([0.1 if label == "NILM" else 0.9 for label in labels]), np.zeros(4, bool)
        )

    validation = gate.Validation([cell.pk for cell in cells], LABELS, ["one"] * 4)
    comparison = gate.compare(validation, calls(["NILM", *LABELS[1:]]), calls(LABELS), ABNORMAL)
    monkeypatch.setattr(runs, "train_candidate", lambda run, *rest: (make_model("candidate"), comparison))
    return cells


@pytest.fixture
def run(cells, client_for, admin, run_tasks):
    with run_tasks():
        assert client_for(admin).post("/api/v1/training-runs/", {"kind": "refit"}).status_code == 201
    return TrainingRun.objects.get()


def actions():
    return list(
        Event.objects.filter(action__regex="^(model|training)")
        .order_by("id")
        .values_list("action", flat=True)
    )


def test_the_api_trains_promotes_and_rolls_back_and_all_of_it_is_audited(run, client_for, pathologist):
    api, url = client_for(pathologist), f"/api/v1/training-runs/{run.pk}/"
    answer = api.get(url).json()
    assert (answer["status"], answer["verdict"], answer["obstacle"]) == ("done", "needs_reason", None)
    assert "Give a reason" in api.post(f"{url}promote/").json()["detail"]
    assert api.post(f"{url}promote/", {"reason": "Seen."}).json()["reader"] == pathologist.pk
    (live,) = api.get("/api/v1/models/?live=true").json()["results"]
    assert live["name"] == "candidate"
    assert [api.post(f"/api/v1/models/{live['id']}/roll-back/").status_code for _ in range(2)] == [200, 400]
    assert ModelVersion.objects.get(live=True).name == "factory-model"
    assert actions() == ["training.started", "model.promoted", "model.rolled_back"]


def test_only_open_cases_are_analysed_again_by_a_new_model(run, case, make_case, client_for, pathologist):
    signed, api = make_case(state="signed"), client_for(pathologist)
    file_image(signed, ["NILM"])
    api.post(f"/api/v1/training-runs/{run.pk}/promote/", {"reason": "Seen."})
    assert "1 image of open cases" in api.get("/models/").text
    assert [api.post("/api/v1/models/analyse-open-cases/").json()["images"] for _ in range(2)] == [1, 0]
    assert [one.images().get().status for one in (case, signed)] == ["queued", "assessed"]


def test_the_gate_page_shows_every_part_of_the_comparison(run, client_for, cytotech):
    text = client_for(cytotech).get(f"/models/runs/{run.pk}/").text
    for part in (
        "ROC curves",
        "Calibration of",
        "confusion matrix",
        "95% intervals",
        "too few high-grade",
        "Better",
    ):
        assert part in text
    assert "A pathologist can promote it." in text
    assert "(1.00 to 1.00)" not in text
    assert "validation marks" not in text


def test_the_gate_page_says_when_validation_marks_were_left_out(run, client_for, cytotech, monkeypatch):
    monkeypatch.setattr("annotations.models.Snapshot.sizes", {"training": 0, "validation": 5})
    assert "has 5 validation marks" in client_for(cytotech).get(f"/models/runs/{run.pk}/").text


def test_a_waiting_run_can_be_cancelled_and_a_lost_one_is_swept_to_the_training_queue(
    cells, client_for, admin, run_tasks
):
    pages = client_for(admin)
    assert "Waiting for the training worker" in pages.post("/models/full-run/", follow=True).text
    assert "already under way" in pages.post("/models/refit/", follow=True).text
    assert (
        "was cancelled"
        in pages.post(f"/models/runs/{TrainingRun.objects.get().pk}/cancel/", follow=True).text
    )
    pages.post("/models/refit/")
    with run_tasks():
        tasks.sweep(at_start=True)
    assert list(TrainingRun.objects.values_list("status", flat=True)) == ["done", "cancelled"]
    assert app.amqp.router.route({}, tasks.train.name)["queue"].name == TRAINING


def test_a_lab_with_no_reviews_is_told_what_to_do(client_for, pathologist):
    make_model(live=True)
    assert "review some cells first" in client_for(pathologist).post("/models/refit/", follow=True).text
    with pytest.raises(CommandError, match="review some cells first"):
        call_command("train")


def test_a_blind_reader_gets_no_label_of_that_case_from_the_gate_or_an_export(
    run, case, client_for, pathologist, second_pathologist
):
    api = client_for(pathologist)
    exports = [f"/api/v1/cases/{case.pk}/export/", f"/api/v1/snapshots/{run.snapshot_id}/export/"]

    def seen():
        differing = api.get(f"/api/v1/training-runs/{run.pk}/").json()["comparison"]["differing"]
        tiles = api.get(f"/models/runs/{run.pk}/").text.count("/around/")
        return len(differing), tiles, [api.get(url).status_code for url in exports]

    assert seen() == (1, 1, [200, 200])
    blindfold(pathologist, case, asked_by=second_pathologist)
    assert seen() == (0, 0, [403, 403])


def test_a_case_exports_without_identity_and_a_correction_imports_back(cells, case, client_for, pathologist):
    api = client_for(pathologist)
    response = api.get(f"/api/v1/cases/{case.pk}/export/?layout=qupath")
    data = response.getvalue()
    for identity in (case.accession, case.patient.identifier, case.patient.name):
        assert identity.encode() not in data + response.serialize_headers()
    assert Event.objects.filter(action="case.exported", case_id=case.pk).exists()
    assert api.get(f"/api/v1/cases/{case.pk}/export/?layout=pdf").status_code == 400

    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as before, zipfile.ZipFile(changed, "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(b'"LSIL"', b'"SCC"'))
    answer = api.post(
        "/api/v1/label-imports/", {"file": SimpleUploadedFile("edited.zip", changed.getvalue())}
    )
    case.refresh_from_db()
    assert (answer.json()["labels"], answer.json()["already_here"], case.confirmed) == (1, 3, "SCC")


def test_the_data_page_adds_a_label_and_explains_what_it_refuses(cells, client_for, pathologist, monkeypatch):
    pages = client_for(pathologist)
    assert "Needs at least" in pages.post("/models/data/label/", {"name": "Candida"}, follow=True).text
    assert "already a label" in pages.post("/models/data/label/", {"name": "candida"}).text
    assert LabLabel.objects.get().abnormal is False
    assert (
        "complete zip"
        in pages.post("/models/data/import/", {"file": SimpleUploadedFile("a.zip", png())}).text
    )
    monkeypatch.setattr(training_data, "MAX_UPLOAD_BYTES", 10)
    assert (
        "The zip is over"
        in pages.post("/models/data/import/", {"file": SimpleUploadedFile("a.zip", png())}).text
    )


def test_the_commands_train_export_and_import(cells, tmp_path, capsys):
    call_command("train")
    printed = capsys.readouterr()
    assert "verdict: needs_reason" in printed.out
    shares = [int(share) for share in re.findall(r"(\d+)% \|", printed.err)]
    assert shares == sorted(shares) and shares[-1] == 100  # the bar never runs backwards
    target = tmp_path / "cells.zip"
    with pytest.raises(CommandError, match="no snapshot"):
        call_command("export_labels", target, snapshot=999_999)
    call_command("export_labels", target, layout="coco")
    with pytest.raises(CommandError, match="exists"):
        call_command("export_labels", target)
    call_command("import_labels", target)
    assert ("Already here: 4." in capsys.readouterr().out, Cell.objects.count()) == (True, 4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--effort", "0"], "--effort"), (["--public", "x"], "needs --full"), (["--cric", "x"], "--herlev")],
)
def test_train_refuses_options_that_do_not_fit(arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("train", *arguments)


@pytest.mark.parametrize(
    ("live", "asked", "started"),
    [
        ("fusion-svm", "", ("refit", "fusion-svm")),
        ("fusion-svm", "q-fuzzy", ("full", "q-fuzzy")),
        ("q-fuzzy", "", ("refit", "q-fuzzy")),
        ("q-fuzzy", "fusion-svm", ("refit", "fusion-svm")),
    ],
)
def test_the_page_and_the_api_train_the_live_method_or_the_one_named(
    live, asked, started, cells, client_for, admin
):
    ModelVersion.objects.update(card={"method": {"name": live}})
    client, named = client_for(admin), {"method": asked} if asked else {}
    for url in ("/models/refit/", "/api/v1/training-runs/"):
        client.post(url, {"kind": "refit", **named})
        run = TrainingRun.objects.get(active=True)
        assert (run.kind, run.method) == started
        runs.cancel_run(run)


def test_an_unknown_method_starts_nothing(cells, client_for, admin):
    client, asked = client_for(admin), {"kind": "refit", "method": "oracle"}
    assert "Choose one of the listed methods" in client.post("/models/refit/", asked, follow=True).text
    assert client.post("/api/v1/training-runs/", asked).status_code == 400
    assert not TrainingRun.objects.exists()
