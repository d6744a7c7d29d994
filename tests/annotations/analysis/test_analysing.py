"""The life of an analysis. A scripted model stands in, so that each test can say what is found."""

from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from annotations.analysis import analysing, versions
from annotations.analysis.analysing import MAX_ATTEMPTS, analyse, lost_analyses, request_analysis
from annotations.analysis.describing import describe_added_cells, undescribed_cells
from annotations.analysis.images import add_image, release
from annotations.analysis.results import result_of
from annotations.errors import Refused
from annotations.models import Analysis, Cell, Image, Prediction
from annotations.review import reviewing
from annotations.review.gallery import gallery
from diagnosis import pipeline
from diagnosis.results import Assessment, Scale
from tests.factories import confirm, make_finding, make_image, make_model, make_slide, png

pytestmark = pytest.mark.django_db
LONG_AGO = timezone.now() - timedelta(hours=1)


@pytest.fixture
def script(monkeypatch):
    script = SimpleNamespace(
        found=[(100, 100, "HSIL"), (300, 200, "NILM")], meanwhile=lambda: None, scales=[]
    )

    def assess(model, pixels, scale, kind, company):
        script.scales.append(scale)
        script.meanwhile()
        scale = scale or Scale(0.3, "estimate")
        if not script.found:
            return Assessment("not_assessable", "field", scale, "No cells were found.")
        return Assessment(
            "assessed", "field", scale, None, "HSIL", 0.9, [make_finding(*f) for f in script.found]
        )

    make_model(live=True)
    monkeypatch.setattr(versions, "load", lambda version: None)
    monkeypatch.setattr(pipeline, "assess", assess)
    monkeypatch.setattr(
        pipeline, "describe", lambda m, p, s, points: [make_finding(*xy, "LSIL") for xy in points]
    )
    return script


@pytest.fixture
def image(script):
    return make_image(status="queued")


def run(image, scale=None):
    analyse(request_analysis(image, scale).pk)
    image.refresh_from_db()


def shown(image):
    return sorted(image.cells.filter(retired=False).values_list("x", "y", "label", "prediction__label"))


def test_the_same_bytes_are_one_image_and_one_file_under_their_hash():
    data, slide = png(), make_slide()
    (first, created), (again, twice) = (add_image(slide, data, name="../ü ñ.PNG") for _ in range(2))
    elsewhere, _ = add_image(make_slide(), data)
    assert (first, created, twice) == (again, True, False)
    assert first.file.name == elsewhere.file.name == f"originals/{first.sha256[:2]}/{first.sha256}"
    assert first.pixels().shape == (first.height, first.width, 3)


def test_an_original_that_was_cut_short_by_a_crash_is_not_reused():
    data = png()
    with default_storage.open(add_image(make_slide(), data)[0].file.name, "wb") as damaged:
        damaged.write(data[:50])
    assert add_image(make_slide(), data)[0].file.read() == data


@pytest.mark.parametrize("scale", [0, 0.001, 50, float("nan")])
def test_an_impossible_scale_is_refused(scale):
    with pytest.raises(Refused, match="µm per pixel"):
        add_image(make_slide(), png(), scale=Scale(scale, "request"))


def test_running_a_task_twice_analyses_once(image):
    assert [analyse(image.analysis_id) for _ in range(2)] == [True, False]
    image.refresh_from_db()
    result = result_of(image)
    assert (result["status"], result["model"], len(result["cells"])) == ("assessed", "factory-model", 2)
    assert Prediction.objects.count() == 2


def test_a_second_worker_leaves_leased_work_alone(image, script):
    script.meanwhile = lambda: script.scales.append(
        (analyse(image.analysis_id), lost_analyses(everything=True))
    )
    assert analyse(image.analysis_id)
    assert script.scales[1:] == [(False, [])]


def test_a_worker_that_lost_its_lease_stores_nothing(image, script):
    def be_overtaken():
        script.meanwhile = lambda: None
        Analysis.objects.update(leased_until=LONG_AGO)
        assert analyse(image.analysis_id)

    script.meanwhile = be_overtaken
    assert not analyse(image.analysis_id)
    assert (Cell.objects.count(), Prediction.objects.count()) == (2, 2)


def test_an_image_that_keeps_failing_is_shown_as_failed_and_can_be_retried(image, script):
    script.meanwhile = lambda: 1 / 0
    assert [analyse(image.analysis_id) for _ in range(MAX_ATTEMPTS)] == [False, False, True]
    image.refresh_from_db()
    assert (image.status, result_of(image)["reason"]) == ("failed", analysing.KEPT_FAILING)
    script.meanwhile = lambda: None
    run(image)
    assert image.status == "assessed"


def test_an_image_that_keeps_killing_its_worker_fails_without_another_try(image, script):
    Analysis.objects.update(attempts=MAX_ATTEMPTS, leased_until=LONG_AGO)
    assert analyse(image.analysis_id)
    assert (Analysis.objects.get().status, script.scales) == ("failed", [])


def test_a_sweep_resends_what_has_waited_and_only_once_in_a_while(image):
    make_image()
    assert (lost_analyses(), lost_analyses(everything=True)) == ([], [image.analysis_id])
    Analysis.objects.update(sent_at=LONG_AGO)
    assert (lost_analyses(), lost_analyses()) == ([image.analysis_id], [])


def test_a_held_image_is_analysed_only_once_released(script):
    image = make_image(held=True)
    assert lost_analyses(everything=True) == []
    with pytest.raises(Refused, match="held"):
        request_analysis(image)
    assert analyse(release(image).pk)


def test_an_estimated_scale_is_shown_as_such_until_it_is_corrected(script):
    image = make_image(status="queued", scale=None)
    run(image)
    assert (image.microns_per_pixel, image.scale_from) == (0.3, "estimate")
    run(image)
    run(image, Scale(0.5, "request"))
    assert script.scales == [None, None, Scale(0.5, "request")]
    assert (image.microns_per_pixel, image.scale_from) == (0.5, "request")


def test_a_scale_corrected_during_an_analysis_wins(image, script):
    first = image.analysis_id
    script.meanwhile = lambda: request_analysis(image, Scale(0.5, "request"))
    assert not analyse(first)
    assert (Image.objects.get().microns_per_pixel, Image.objects.get().status) == (0.5, "queued")


def test_analysing_again_never_moves_or_drops_a_reviewed_cell(image, script):
    script.found = [(100, 100, "HSIL"), (200, 100, "NILM"), (300, 100, "NILM"), (400, 100, "NILM")]
    run(image)
    for cell in image.cells.filter(x__in=(100, 200)):
        confirm(cell, "SCC")
    before = set(Prediction.objects.all())
    script.found = [(104, 103, "ASC-H"), (305, 100, "ASC-US"), (500, 300, "NILM")]
    run(image, Scale(0.3, "request"))
    assert shown(image) == [
        (100, 100, "SCC", "ASC-H"),
        (200, 100, "SCC", "LSIL"),
        (305, 100, "", "ASC-US"),
        (500, 300, "", "NILM"),
    ]
    assert before < set(Prediction.objects.all())
    script.found = []
    run(image)
    assert (image.status, [cell[:3] for cell in shown(image)]) == (
        "not_assessable",
        [(100, 100, "SCC"), (200, 100, "SCC")],
    )


def test_a_cell_reviewed_while_the_model_is_running_is_kept(image, script):
    run(image)
    script.found, script.meanwhile = [(500, 300, "NILM")], lambda: confirm(image.cells.get(x=100))
    run(image)
    assert shown(image)[0][:3] == (100, 100, "HSIL")


def test_a_review_from_a_stale_tab_brings_a_dropped_cell_back(image, script):
    run(image)
    script.found = [(500, 300, "NILM")]
    run(image)
    confirm(image.cells.get(x=100, retired=True))
    assert gallery(Image.objects.all()).rows[0].cells == [image.cells.get(x=100)]


def test_an_added_cell_is_measured_once_and_stays_out_of_the_models_result(image):
    run(image)
    cell = reviewing.add_cell(image=image, x=50, y=400, label="HSIL", reader=1, action=uuid4())
    assert list(undescribed_cells()) == [cell]
    describe_added_cells(image.pk)
    describe_added_cells(image.pk)
    assert cell.predictions.get().measurements["nuclear_area_um2"] > 0
    assert (len(result_of(image)["cells"]), list(undescribed_cells())) == (2, [])
