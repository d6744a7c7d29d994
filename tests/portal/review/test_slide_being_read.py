"""A reader need not wait for the end of a slide."""

import pytest

from annotations.analysis.analysing import analyse
from annotations.analysis.regions import analyse_region
from annotations.models import Image
from portal.benchmarks.slides.tiling import write_slide
from portal.cases.models import case_of
from tests.desk import blindfold, gallery_of, news_of
from tests.portal.uploads import upload
from tests.slides import SCALE, dotted, without_networks


@pytest.fixture
def planned(client_for, camera, monkeypatch, tmp_path):
    """Its regions are denser from left to right. The third to be read has the only high-grade cell."""
    without_networks(monkeypatch)

    def dots(count):
        return [(40 + 30 * (n % 8), 100 + 30 * (n // 8)) for n in range(count)]

    fields = [dotted(dots(8), [(600, 700)]), dotted(dots(40)), dotted(dots(100))]
    path = write_slide(tmp_path / "slide.tif", fields, [[0, 1, 2]], SCALE)
    image = Image.objects.get(pk=upload(client_for(camera), path.read_bytes()).json()["id"])
    analyse(image.analysis_id)
    return image, list(image.analysis.regions.order_by("id"))


def test_the_densest_regions_come_first_and_a_new_worst_cell_is_news(planned, client_for, cytotech):
    (image, regions), client = planned, client_for(cytotech)
    case, stamps, counts = case_of(image), [], []
    for region in regions[:3]:
        analyse_region(region.pk)
        stamps.append(news_of(client, case)["stamp"])
        counts.append(image.cells.count())

    assert counts == [100, 140, 149] and len(set(stamps)) == 3
    gallery = gallery_of(client, case)
    assert (gallery["images"][0]["status"], gallery["rows"][0]["key"]) == ("queued", "high")
    assert news_of(client, case)["stamp"] == gallery["stamp"]


def test_a_blind_reader_s_news_does_not_say_when_a_cell_was_flagged(
    planned, client_for, pathologist, cytotech
):
    (image, regions), client = planned, client_for(pathologist)
    blindfold(pathologist, case := case_of(image), cytotech)
    stamps = []
    for region in regions[:3]:
        analyse_region(region.pk)
        stamps.append(news_of(client, case)["stamp"])
    assert stamps[0] != stamps[1] == stamps[2]
