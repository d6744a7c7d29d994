"""A whole slide's regions in the database."""

import io
import uuid
import zipfile
from datetime import timedelta

import cv2
import numpy as np
import pytest
from django.utils import timezone
from PIL import Image as Pillow

from annotations.analysis import regions
from annotations.analysis.analysing import analyse, lost_analyses, request_analysis
from annotations.analysis.describing import describe_added_cells
from annotations.analysis.images import add_original, keep_whole_slide
from annotations.analysis.leases import MAX_ATTEMPTS
from annotations.analysis.regions import analyse_region, lost_regions
from annotations.analysis.slide_map import is_partly_read, slide_map
from annotations.exchange.exporting import export
from annotations.exchange.material import of_images
from annotations.learning.examples import examples, specimens
from annotations.models import Image, Region, Snapshot, SnapshotCell
from annotations.review import reviewing
from annotations.review.gallery import OPENING, gallery
from diagnosis.datasets.cric import read_cric
from portal.benchmarks.slides.tiling import BARE, FIELD_WIDTH, as_scanned, write_slide
from tests.factories import confirm, make_finding, make_slide
from tests.slides import BLUE, SEAM, damage, dotted_slide, without_networks

pytestmark = pytest.mark.django_db
LONG_AGO = timezone.now() - timedelta(hours=1)


def add(path):
    return add_original(make_slide(), keep_whole_slide(path), kind="slide")[0]


def plan(image, by="id"):
    assert not analyse(image.analysis_id)
    return list(image.analysis.regions.order_by(by).values_list("pk", flat=True))


def run(image, order=1):
    for region in plan(image)[::order]:
        analyse_region(region)
    assert analyse(image.analysis_id)
    image.refresh_from_db()
    return image


def places(image):
    return sorted(
        (round(x, -1), round(y, -1)) for x, y in image.cells.filter(retired=False).values_list("x", "y")
    )


@pytest.fixture
def path(monkeypatch, tmp_path):
    without_networks(monkeypatch)
    return dotted_slide(tmp_path / "slide.tif")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("lean", [1, -1])
def test_a_cell_on_a_seam_is_counted_once_whichever_way_its_regions_lean(path, order, lean, monkeypatch):
    monkeypatch.setattr("tests.slides.LEAN", lean)
    image = run(add(path), order)
    assert places(image) == [(100, 100), (940, 300), (1100, 500)]
    assert (image.analysis.suggestion, slide_map(image)["squamous_cells"]) == ("HSIL", 3)


def test_a_region_is_done_once_and_the_slide_waits_for_the_last(path):
    image = add(path)
    first, second, glass = plan(image, by="left")
    assert [analyse_region(first), analyse_region(first), analyse_region(glass)] == [True, False, True]
    assert not analyse(image.analysis_id) and lost_analyses(everything=True) == []
    drawn = slide_map(image)
    assert (drawn["regions_done"], [box["left"] for box in drawn["waiting"]]) == (2, [SEAM])
    analyse_region(second)
    assert lost_analyses(everything=True) == [image.analysis_id]  # had its worker died just then
    assert analyse(image.analysis_id)
    assert [(spot["high_grade"], spot["cells"]) for spot in slide_map(image)["suspicious"]] == [(True, 1)]


def test_the_sweep_sends_lost_regions_and_not_those_that_wait_their_turn(path):
    first, second, third = plan(add(path))
    assert (lost_regions(), lost_regions(everything=True)) == ([], [first, second, third])
    Region.objects.update(sent_at=LONG_AGO)
    Region.objects.filter(pk=first).update(leased_until=LONG_AGO, attempts=1)
    Region.objects.filter(pk=second).update(leased_until=timezone.now() + timedelta(minutes=1))
    assert (lost_regions(), analyse_region(second)) == ([first], False)
    Region.objects.update(leased_until=None, sent_at=LONG_AGO)
    assert (lost_regions(), lost_regions()) == ([first, second, third], [])


def test_a_worker_that_has_lost_its_lease_stores_nothing(path, monkeypatch):
    image, real = add(path), regions.examine
    first = plan(image)[0]
    monkeypatch.setattr(regions, "examine", lambda *given: Region.objects.update(attempts=2) and real(*given))
    assert (analyse_region(first), places(image)) == (False, [])


def test_a_newer_analysis_ends_the_older_ones_regions(path):
    image = add(path)
    old = plan(image)
    request_analysis(image)
    assert (analyse_region(old[0]), lost_regions(everything=True)) == (False, [])


def test_a_region_that_keeps_killing_its_worker_is_given_up_and_shown(path):
    image = add(path)
    first, second, glass = plan(image, by="left")
    Region.objects.filter(pk=second).update(attempts=MAX_ATTEMPTS, leased_until=LONG_AGO)
    assert all(map(analyse_region, (first, second, glass))) and analyse(image.analysis_id)
    image.refresh_from_db()
    assert (image.status, image.analysis.suggestion, is_partly_read(image)) == ("assessed", "", True)
    assert [(area["left"], area["fault"]) for area in slide_map(image)["unreadable"]] == [(SEAM, "failed")]


def test_a_slide_with_every_cell_in_a_damaged_region_has_failed(path):
    image = run(add(damage(path, x=700)))
    assert (image.status, slide_map(image)["regions_failed"]) == ("failed", 2)


def test_analysing_again_keeps_what_readers_did(path, monkeypatch):
    image = run(add(path))
    reviewed = confirm(image.cells.get(x__gt=1000), "LSIL")
    reviewing.add_cell(image=image, x=2000, y=700, label="ASC-US", reader=1, action=uuid.uuid4())
    describe_added_cells(image.pk)
    assert np.mean(image.cells.get(x=2000).prediction.nucleus, axis=0).tolist() == [2000, 700]
    before = set(image.cells.values_list("pk", flat=True))

    request_analysis(image)
    assert set(run(image, -1).cells.filter(retired=False).values_list("pk", flat=True)) == before
    monkeypatch.setattr("diagnosis.pipeline.find_cells", lambda *_: [])
    request_analysis(image)
    assert places(run(image)) == [(1100, 500), (2000, 700)]
    assert image.cells.get(pk=reviewed.pk).label == "LSIL"


def test_exports_and_training_get_parts_around_the_labelled_cells(path):
    image = run(add(path))
    cell = confirm(image.cells.get(y=300))
    reviewing.label_image(image=image, label="HSIL", reader=1, action=uuid.uuid4())
    [part] = material = of_images(Image.objects.all())
    archive = zipfile.ZipFile(io.BytesIO(b"".join(export(material, "coco"))))
    [picture] = [Pillow.open(archive.open(name)) for name in archive.namelist() if name.endswith(".png")]
    [mark] = part.markings
    assert max(picture.size) < 400 and np.allclose(picture.getpixel((mark.x, mark.y)), BLUE, atol=25)

    entry = SnapshotCell(cell=cell, x=cell.x, y=cell.y, label="NILM", microns_per_pixel=1, complete=True)
    entry.snapshot = Snapshot(pk=0)
    [specimen] = specimens(examples([entry], image.analysis.model, lambda *_: None))
    assert not specimen.complete and (specimen.marks[0].x, specimen.marks[0].y) == (mark.x, mark.y)
    assert (specimen.load() == np.array(picture)).all()


def test_a_high_grade_cell_planted_among_real_normal_ones_opens_the_gallery(real_data, tmp_path):
    cric = read_cric(real_data / "cric")
    normal = {one.group: one for one in cric if {mark.label for mark in one.marks} == {"NILM"}}
    fields = [as_scanned(one.load()) for one in normal.values()]
    donor, mark = next((o, m) for o in cric for m in o.marks if m.label == "HSIL" and 200 < m.x < m.y < 700)
    cell = as_scanned(donor.load())[int(mark.y) - 60 :, int(mark.x) - 60 :][:120, :120]
    # On the barest glass of the first field, with a soft edge.
    brightness = cv2.blur(fields[0].mean(axis=2), (120, 120))[60:-60, 60:-60]
    top, left = np.unravel_index(brightness.argmax(), brightness.shape)
    blend = cv2.GaussianBlur(cv2.circle(np.zeros((120, 120)), (60, 60), 50, 1, -1), (0, 0), 4)[..., None]
    spot = fields[0][top : top + 120, left : left + 120]
    spot[:] = blend * cell + (1 - blend) * spot
    image = run(add(write_slide(tmp_path / "slide.tif", fields, [[BARE, *range(len(fields))]])))
    opening = gallery(Image.objects.all())

    place = (FIELD_WIDTH + left + 60, top + 60)
    [planted] = [c for c in opening.to_review if np.hypot(c.x - place[0], c.y - place[1]) < 20]
    assert planted.prediction.row == "high" and image.analysis.suggestion != "NILM"
    assert image.cells.count() > 100 and planted in opening.rows[0].cells[:5]


def test_however_many_false_alarms_the_gallery_opens_with_few(path, monkeypatch):
    def crowd(model, working, zoom, origin, within):
        alarms = [make_finding(20 + 9 * n, y, "HSIL", 0.5) for n in range(100) for y in (20, 40)]
        return [] if origin[0] else [*alarms, make_finding(500, 500, "HSIL", 0.99)]

    monkeypatch.setattr("diagnosis.pipeline.find_cells", crowd)
    image = run(add(path))
    [row] = gallery(Image.objects.all()).rows
    assert (row.total, len(row.cells), row.cells[0].y) == (201, OPENING["high"], 500)
    assert slide_map(image)["suspicious_areas"] <= 1
