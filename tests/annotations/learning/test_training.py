"""Real refits of the real starter."""

import io
import shutil
import sys
import zipfile
from dataclasses import replace
from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pytest
from PIL import Image as Pillow

from annotations.analysis import versions
from annotations.analysis.analysing import analyse, request_analysis
from annotations.errors import Refused
from annotations.exchange.importing import import_labelled
from annotations.learning.examples import examples, specimens
from annotations.learning.promotion import promote, roll_back
from annotations.learning.runs import execute_run, queue_run
from annotations.learning.snapshots import entries_of, take_snapshot
from annotations.learning.splits import keep_split
from annotations.models import Prediction, TrainingRun
from annotations.review import reviewing
from annotations.review.labels import add_lab_label
from diagnosis.datasets.drawn import draw_field
from diagnosis.labels import BETHESDA
from diagnosis.model.folder import STARTER, Model
from diagnosis.model.refit import MIN_CELLS_PER_LABEL, TooLittleData
from diagnosis.results import Scale
from tests.factories import confirm, make_image
from tests.learning_lab import add_patient, add_reviewed_patients, label_all, remembered
from tests.released import released_starter

pytestmark = pytest.mark.django_db


def train(kind="refit", **options):
    run = queue_run(kind)
    execute_run(run.pk, **options)
    return TrainingRun.objects.get(pk=run.pk)


def as_png(pixels):
    file = io.BytesIO()
    Pillow.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


@pytest.fixture(scope="module")
def field():
    return draw_field(seed=3, normal=4, high_grade=2, leukocytes=0)


def analysed(field):
    image = make_image(
        status="queued", data=as_png(field.pixels), scale=Scale(field.microns_per_pixel, "request")
    )
    analyse(image.analysis_id)
    image.refresh_from_db()
    return image


def test_upgrading_the_package_does_not_change_a_labs_model(monkeypatch, tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path / "files"
    monkeypatch.setattr(versions, "STARTER", shutil.copytree(STARTER, tmp_path / "package"))
    first = versions.live_version()
    shutil.rmtree(tmp_path / "package")
    assert versions.load(versions.live_version()).name == first.name == Model.load(STARTER).name


def test_a_refit_learns_a_labs_own_label_and_workers_follow_promotion_and_rollback(field):
    add_reviewed_patients(2, "training", high=0)
    for name, count in [("Glandular", MIN_CELLS_PER_LABEL), ("Candida", 2)]:
        add_lab_label(name, abnormal=True)
        label_all(add_patient(remembered(1)("HSIL", count), "training"), [name] * count)
    starter, image = versions.live_version(), analysed(field)
    run = train()
    assert run.candidate.classes == [*BETHESDA, "Glandular"]
    assert (run.candidate.snapshot, versions.live_version()) == (run.snapshot, starter)

    promote(run, reader=1, reason="There are no validation patients yet.")
    analyse(request_analysis(image).pk)
    roll_back(run.candidate, reader=1)
    analyse(request_analysis(image).pk)
    models = [starter.pk, run.candidate.pk, starter.pk]
    assert list(image.analyses.order_by("id").values_list("model", flat=True)) == models
    assert list(image.cells.first().predictions.order_by("id").values_list("model", flat=True)) == models


def test_a_candidate_trained_on_scrambled_labels_is_stopped_by_the_gate():
    add_reviewed_patients(6, "training", normal=25, high=25, scramble=True)
    add_reviewed_patients(3, "validation", normal=25, high=25, seed=1)
    starter, run = versions.live_version(), train()
    assert run.comparison["verdict"] == "blocked"
    with pytest.raises(Refused, match="gate has stopped"):
        promote(run, reader=1, reason="Let it through.")
    assert versions.live_version() == starter


def test_too_little_data_is_given_as_the_reason():
    add_reviewed_patients(1, "training", normal=2, high=1)
    add_reviewed_patients(1, "validation")
    run = train()
    assert (run.status, run.candidate) == ("failed", None)
    assert run.reason.endswith("reviewed cells, and has 3.")


def test_a_full_run_is_given_added_and_rejected_cells_but_no_validation_patient(monkeypatch, field):
    given = {}

    def retrain(model, specimens, folder, *, public, effort, progress):
        given.update(specimens=specimens, public=public)
        raise TooLittleData("Too few.")

    monkeypatch.setitem(sys.modules, "diagnosis.training.retrain", SimpleNamespace(retrain=retrain))
    add_reviewed_patients(1, "validation")
    image = analysed(field)
    debris = confirm(image.cells.first(), "not-a-cell")
    reviewing.add_cell(image=image, x=9, y=8, label="HSIL", reader=1, action=uuid4())
    assert train("full", public=lambda: ["a public field"]).reason == "Too few."
    (specimen,) = given["specimens"]
    marks = [(mark.x, mark.y, mark.label) for mark in specimen.marks]
    assert marks == [(debris.x, debris.y, "not-a-cell"), (9, 8, "HSIL")]
    assert (specimen.complete, given["public"]) == (False, ["a public field"])
    assert np.array_equal(specimen.load(), field.pixels)


def test_a_full_run_whose_detector_loses_high_grade_cells_is_stopped(monkeypatch, field):
    def retrain(model, specimens, folder, **options):
        return replace(model, thresholds=replace(model.thresholds, cell=2.0)).save(folder)

    monkeypatch.setitem(sys.modules, "diagnosis.training.retrain", SimpleNamespace(retrain=retrain))
    add_reviewed_patients(1, "training")
    image = analysed(field)
    keep_split(image.slide.subject, "validation")
    confirm(image.cells.order_by("-prediction__abnormal").first(), "HSIL")
    comparison = train("full").comparison
    assert [comparison[model]["high_grade_missed"] for model in ("live", "candidate")] == [0, 1]
    assert comparison["verdict"] == "blocked"


def test_an_imported_crop_is_measured_at_its_nucleus_once_and_a_labelled_field_is_not(field):
    x, y = next((x, y) for x, y, label in field.nuclei if label == "HSIL" and min(x, y) >= 95)
    crop = field.pixels[y - 45 : y + 95, x - 95 : x + 45]
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("HSIL/crop.png", as_png(crop))
        files.writestr("LSIL/field.png", as_png(field.pixels))
    import_labelled(archive, reader=1, microns_per_pixel=field.microns_per_pixel)
    entries, before = entries_of(take_snapshot()), Prediction.objects.count()
    for _ in range(2):
        (specimen,) = specimens(examples(entries, versions.live_version(), lambda *_: None))
    (mark,) = specimen.marks
    assert (mark.label, Prediction.objects.count()) == ("HSIL", before + 1)
    assert (mark.x, mark.y) == pytest.approx((95, 45), abs=12)  # the middle is 25 pixels off each way


@pytest.mark.parametrize("taught", [False, True])
def test_a_lab_on_the_released_starter_can_move_to_this_one(taught, tmp_path):
    old = versions.register(Model.load(released_starter(tmp_path)), "starter", live=True)
    for seed in range(2 * taught):
        image = analysed(draw_field(seed=seed, normal=9, high_grade=4, leukocytes=0))
        keep_split(image.slide.subject, "training")
        cells = list(image.cells.all())
        label_all(cells, ["NILM" if cell.prediction.label == "NILM" else "HSIL" for cell in cells])
    assert versions.has_older_starter(old)

    run = train("starter")
    assert (run.status, run.reason, versions.live_version()) == ("done", "", old)
    assert run.candidate.feature_space == Model.load(STARTER).feature_space
    assert ("lab_cells" in run.candidate.card) == taught
    promote(run, reader=1, reason="Tried by hand.")
    assert not versions.has_older_starter(versions.live_version())
    with pytest.raises(Refused, match="already comes from"):
        queue_run("starter")
    roll_back(run.candidate, reader=1)
    assert versions.live_version() == old
