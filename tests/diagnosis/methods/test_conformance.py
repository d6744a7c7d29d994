"""What all four methods must do. Tiny random networks take the place of the pretrained ones."""

import io
import json
import subprocess
import sys
from dataclasses import replace
from uuid import UUID, uuid4

import numpy as np
import pytest
import torch
from django.core.management import call_command
from PIL import Image as Pillow
from torch import nn

from annotations.analysis import versions
from annotations.learning.runs import execute_run, queue_run
from annotations.learning.splits import keep_split
from annotations.models import Cell, Slide, TrainingRun
from annotations.review import reviewing
from annotations.review.similar import similar_confirmed
from diagnosis import methods
from diagnosis.cells import features
from diagnosis.cells.outlines import outline
from diagnosis.datasets import Mark, Specimen
from diagnosis.datasets.drawn import draw_field
from diagnosis.imaging.preparation import OUTLINE_WINDOW, cut_windows, to_working
from diagnosis.labels import BETHESDA, HIGH_GRADE
from diagnosis.methods import pretrained
from diagnosis.methods.fusion_svm import served
from diagnosis.methods.parts import Method
from diagnosis.methods.serving import load_model, outlined_cells
from diagnosis.methods.storing import load_part, save_part
from diagnosis.methods.training import train_method
from diagnosis.model import refit
from diagnosis.model.folder import Model, UnreadableModel
from diagnosis.pipeline import assess
from diagnosis.progress import quietly
from diagnosis.results import Scale
from tests.factories import make_image, make_slide

every_method = pytest.mark.parametrize("name", methods.TITLES)
EFFORT = 0.01


@pytest.fixture(autouse=True)
def _small(monkeypatch, starter, small_starter):
    def halves(name, pretrained):
        torch.manual_seed(int(pretrained))  # so a network that is not given its saved weights differs
        early = nn.Sequential(nn.Conv2d(3, 8, 8, stride=8), nn.ReLU())
        return nn.Sequential(early, nn.Sequential(nn.Conv2d(8, 16, 3), nn.ReLU()))

    monkeypatch.setattr(pretrained, "halves", halves)
    monkeypatch.setattr(pretrained, "WIDTHS", dict.fromkeys(pretrained.WIDTHS, 16))
    monkeypatch.setattr(pretrained, "deepest_vgg", lambda: "vgg16")
    monkeypatch.setattr(served, "starter", lambda: small_starter)
    monkeypatch.setattr(versions, "STARTER", small_starter.folder)
    monkeypatch.setattr(Model, "networks", starter.networks)  # no method changes them, and they start slowly


@pytest.fixture(scope="module")
def small_starter(starter, tmp_path_factory):
    return replace(starter, memory=refit.sample(starter.memory, 500)).save(tmp_path_factory.mktemp("starter"))


@pytest.fixture(scope="module")
def fields():
    return [draw_field(seed, normal=7, high_grade=7, leukocytes=0) for seed in range(4)]


@pytest.fixture(scope="module")
def cells(fields, starter):
    windows = np.vstack(
        [
            cut_windows(
                to_working(one.pixels, 0.25), np.array([at[:2] for at in one.nuclei]) / 2, OUTLINE_WINDOW
            )
            for one in fields[:3]
        ]
    )
    return outlined_cells(windows, list(map(outline, windows, starter.networks.segment(windows))))


def as_png(pixels):
    Pillow.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=0)
    return file.getvalue()


@pytest.mark.parametrize("name", [*methods.TITLES, "fusion-svm-paper"])
def test_it_fits_scores_saves_and_repeats(name, cells, fields, tmp_path):
    labels = np.array([label for field in fields[:3] for *_, label in field.nuclei])
    first, second = (
        methods.build(name, seed=3, effort=EFFORT).fit(cells[:28], labels[:28], np.arange(28) // 14)
        for _ in range(2)
    )
    scores = first.predict_proba(cells[28:])
    assert first.classes_.tolist() == ["HSIL", "NILM"]
    assert scores.min() >= 0
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-5)
    assert np.mean(first.classes_[scores.argmax(axis=1)] == labels[28:]) > 0.8
    np.testing.assert_array_equal(*(each.extractor.transform(cells[28:]) for each in (first, second)))
    np.testing.assert_array_equal(second.predict_proba(cells[28:]), scores)

    save_part(first.extractor, tmp_path / "describer.npz")
    save_part(first.estimator, tmp_path / "estimator.npz")
    loaded = Method(name, load_part(tmp_path / "describer.npz"), load_part(tmp_path / "estimator.npz"))
    np.testing.assert_array_equal(loaded.predict_proba(cells[28:]), scores)
    np.testing.assert_allclose(loaded.predict_proba(cells[-1:]), scores[-1:], atol=1e-2)


@every_method
def test_it_is_trained_gated_promoted_served_refitted_and_rolled_back(
    name, fields, client_for, pathologist, camera, run_tasks
):
    def add_patient(field, side, step=1):
        # The patients' keys decide the folds, so they are fixed.
        slide = make_slide(subject=UUID(int=9 - Slide.objects.count()))
        image = make_image(slide, data=as_png(field.pixels), model=starter)
        keep_split(image.slide.subject, side)
        for x, y, label in field.nuclei[::step]:
            reviewing.add_cell(image=image, x=x, y=y, label=label, reader=1, action=uuid4())

    def analysed():
        file = io.BytesIO(as_png(fields[3].pixels[:-1]))
        file.name = "field.png"
        sent = {"file": file, "accession": "A-1", "patient_id": "1", "microns_per_pixel": 0.25}
        with run_tasks():
            image = client_for(camera).post("/api/v1/images/", sent).json()["id"]
        return client_for(camera).get(f"/api/v1/images/{image}/").json()

    starter, api = versions.live_version(), client_for(pathologist)
    for field in fields[:3]:
        add_patient(field, "training")
    add_patient(fields[3], "validation", step=3)
    call_command("train", "--json", method=name, effort=EFFORT, stdout=(printed := io.StringIO()))
    outcome, run = json.loads(printed.getvalue()), TrainingRun.objects.get()
    assert (outcome["verdict"], run.method, run.candidate.method) == ("needs_reason", name, name)
    assert outcome["model"].startswith(f"{name}-")
    assert run.comparison["candidate"]["high_grade_missed"] == 0
    assert api.post(f"/api/v1/training-runs/{run.pk}/promote/", {"reason": "Tried."}).status_code == 200
    assert methods.TITLES[name] in api.get("/models/").text

    result = analysed()
    assert (result["model"], result["suggestion"] in HIGH_GRADE) == (outcome["model"], True)
    assert all(tuple(cell["scores"]) == BETHESDA for cell in result["cells"])
    found = np.array([(cell["x"], cell["y"]) for cell in result["cells"]])
    called = [
        result["cells"][np.hypot(*(found - (x, y)).T).argmin()]["label"] for x, y, _ in fields[3].nuclei
    ]
    cleared = [truth for (*_, truth), label in zip(fields[3].nuclei, called, strict=True) if label == "NILM"]
    assert set(cleared) == {"NILM"}
    assert len(cleared) >= 5
    worst = Cell.objects.filter(image=result["id"]).order_by("-prediction__abnormal").first()
    assert (len(worst.prediction.vector) > features.COUNT) == (name != methods.DEFAULT)
    assert [cell.label for cell, _ in similar_confirmed(worst, limit=3)] == ["HSIL"] * 3

    corrected = Cell.objects.filter(label="HSIL").earliest("id")
    reviewing.review(cells={corrected.pk: None}, label="ASC-H", reader=1, action=uuid4())
    execute_run((again := queue_run("refit")).pk)
    again.refresh_from_db()
    assert (again.kind, again.method, again.reason) == ("refit", name, "")
    assert again.candidate.feature_space == run.candidate.feature_space

    assert api.post(f"/api/v1/models/{run.candidate.pk}/roll-back/").status_code == 200
    assert versions.live_version() == starter


def specimen(field, group, labels):
    marks = [Mark(*nucleus) for nucleus in field.nuclei if nucleus[2] in labels]
    return Specimen(group, group, "lab", lambda: field.pixels, 0.25, marks, "field", complete=False)


def test_a_lab_with_no_high_grade_cells_still_has_them_flagged(small_starter, fields, tmp_path):
    low = [draw_field(seed, normal=10, koilocytes=10, leukocytes=0) for seed in (8, 9)]
    lab = [specimen(field, str(index), BETHESDA) for index, field in enumerate(low)]
    model = train_method(small_starter, "q-fuzzy", lab, tmp_path, effort=EFFORT, progress=quietly)
    assert set(HIGH_GRADE) < set(model.card["method"]["unlearnt"])
    result = assess(model, fields[0].pixels, Scale(0.25, "request"))
    high = [cell for cell in result.cells if cell.label in HIGH_GRADE]
    assert result.suggestion in HIGH_GRADE
    assert len(high) >= 6
    assert sum(cell.uncertain for cell in high) >= 3  # unlike anything that the method learnt from

    default = model.without_method().save(tmp_path / "default")
    assert (default.method, default.feature_space) == ("fusion-svm", small_starter.feature_space)
    (tmp_path / "scorer.npz").unlink()
    with pytest.raises(UnreadableModel, match="scorer.npz"):
        load_model(tmp_path)


def test_public_cells_make_up_for_a_kind_that_the_lab_lacks_and_else_it_is_refused(
    small_starter, fields, tmp_path
):
    lab = [specimen(field, f"lab-{index}", ["NILM"]) for index, field in enumerate(fields[:3])]
    with pytest.raises(refit.TooLittleData, match="deep-mlp needs 20 abnormal .* has 0 from 0"):
        train_method(small_starter, "deep-mlp", lab, tmp_path, progress=quietly)
    public = [specimen(field, f"set-{index}", ["HSIL"]) for index, field in enumerate(fields[:3])]
    model = train_method(
        small_starter, "deep-mlp", lab, tmp_path, public=public, effort=EFFORT, progress=quietly
    )
    assert model.card["method"]["cells"] == {"NILM": 21, "HSIL": 21}
    assert model.card["method"]["stand_ins"] == ["VGG-16 stands in for VGG-19."]
    remembered, tuned_on = model.served.remembered()
    assert (len(remembered), len(tuned_on)) == (21, 4)  # the other two groups calibrate

    as_a_web_process = f"""
import sys
from diagnosis.methods.serving import load_model
model = load_model({str(tmp_path)!r})
rows = model.served.remembered()[0].features
print(len(model.predict(rows).labels), len(model.embed(rows)), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", as_a_web_process], text=True) == "21 21 False\n"
