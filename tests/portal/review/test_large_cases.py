"""A case too large to send at once: every cell can be reached, and none is signed past in silence."""

import pytest

from annotations.models import Cell
from annotations.review import gallery, ranked
from portal.reports import concerns, freezing
from portal.review import galleries
from tests.desk import blindfold, file_image, gallery_of
from tests.factories import confirm, make_cell
from tests.portal.reports.bench import HSIL, LSIL, attempt, codes, fix_the_draw, take, tokens


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(freezing, "render_pdf", lambda content, tiles: content["uuid"].encode())
    monkeypatch.setattr(gallery, "OPENING", dict.fromkeys(gallery.OPENING, 2))
    monkeypatch.setattr(gallery, "COUNTED", 4)
    monkeypatch.setattr(concerns, "COUNTED", 4)
    monkeypatch.setattr(galleries, "MORE_AT_ONCE", 3)
    monkeypatch.setattr(galleries, "IMAGES_AT_ONCE", 1)


def whole_row(client, case, key, what="cells"):
    ids = []
    while stretch := client.get(f"/api/v1/cases/{case.pk}/gallery/{key}/?offset={len(ids)}").json()[what]:
        ids += [one["id"] for one in stretch]
    return ids


@pytest.mark.parametrize("large_pixels", [0, ranked.LARGE_PIXELS])
def test_a_row_goes_on_past_its_count_worst_first(client_for, cytotech, case, monkeypatch, large_pixels):
    monkeypatch.setattr(ranked, "LARGE_PIXELS", large_pixels)
    images, client = [file_image(case), file_image(case)], client_for(cytotech)
    cells = [make_cell(images[n % 3 > 0], "HSIL", abnormal=0.99 - n / 100).pk for n in range(8)]

    [row] = gallery_of(client, case)["rows"]
    assert ([cell["id"] for cell in row["cells"]], row["total"], row["exact"]) == (cells[:2], 4, False)
    assert whole_row(client, case, "high") == cells


def test_a_blind_reader_reaches_every_cell_and_the_count_tells_nothing(
    client_for, cytotech, pathologist, case
):
    image, client = file_image(case, ["NILM"] * 5 + ["HSIL"] * 3), client_for(pathologist)
    blindfold(pathologist, case, cytotech)

    assert [(row["total"], row["exact"]) for row in gallery_of(client, case)["rows"]] == [(4, False)]
    assert sorted(whole_row(client, case, "all")) == sorted(cell.pk for cell in image.cells.all())
    assert client.get(f"/api/v1/cases/{case.pk}/gallery/high/").status_code == 400


def test_the_gravest_of_many_picked_out_cells_come_first(client_for, cytotech, case):
    cells, client = list(file_image(case, ["NILM"] * 6).cells.order_by("id"))[2:], client_for(cytotech)
    for cell, label in zip(cells, ["unsure", "LSIL", "unsure", "HSIL"], strict=True):
        confirm(cell, label)

    assert whole_row(client, case, "labelled") == [cells[n].pk for n in (3, 1, 0, 2)]


def test_only_images_that_need_no_eye_wait_to_be_asked_for(client_for, cytotech, case):
    first, plain = file_image(case), file_image(case)
    others = [
        file_image(case, ["HSIL"]),
        file_image(case, status="failed"),
        file_image(case, suggestion=None),
    ]
    found = gallery_of(client := client_for(cytotech), case)

    assert [image["id"] for image in found["images"]] == [image.pk for image in (first, *others)]
    assert found["images_total"] == 5
    assert plain.pk in whole_row(client, case, "images", "images")


def test_markers_come_by_window(client_for, cytotech, case):
    image = file_image(case)
    inside = make_cell(image, x=100, y=200)
    for x, y in ((99, 200), (100, 199), (300, 200), (100, 400)):
        make_cell(image, x=x, y=y)
    url, client = f"/api/v1/images/{image.pk}/cells/", client_for(cytotech)

    found = client.get(url, {"left": 100, "top": 200, "right": 300, "bottom": 400}).json()
    assert [cell["id"] for cell in found["results"]] == [inside.pk]
    assert client.get(url).json()["count"] == 5
    assert client.get(url, {"left": "x"}).status_code == 400


def review_the_opening(case, reader):
    for cell in gallery.gallery(case.images()).to_review:
        confirm(cell, "NILM", reader)


def test_flagged_cells_beyond_the_opening_take_a_tick_each_kind(pathologist, case):
    image = file_image(case, ["HSIL"] * 3 + ["LSIL"] * 7 + ["uncertain"] * 3)
    review_the_opening(case, pathologist)

    refused = attempt(pathologist, case, "sign")
    high, lower = refused.json()["concerns"]
    assert high["text"] == "1 cell further down, suggested high grade and not reviewed"
    assert high["ids"] == [image.cells.get(row="high", state="unreviewed").pk]
    assert lower["text"].startswith("4+ cells further down, flagged or uncertain")

    file_image(case, ["HSIL"])  # as bad as the others, so it goes to the end of the row
    assert attempt(pathologist, case, "sign", acknowledged=tokens(refused)).status_code == 409
    assert take(pathologist, case, "sign").result == "NILM"


def test_a_low_grade_report_cannot_pass_over_a_high_grade_suggestion(pathologist, make_case):
    low, high = make_case(), make_case()
    for case in (low, high):
        file_image(case, ["HSIL", "LSIL"])

    assert codes(attempt(pathologist, low, "sign", LSIL)) == ["suggested_high_grade_cells"]
    assert attempt(pathologist, high, "sign", HSIL).status_code == 200


def test_a_rescreen_confirms_a_negative_whose_folded_cells_were_ticked(
    cytotech, rescreener, case, monkeypatch
):
    fix_the_draw(monkeypatch, drawn=True)
    file_image(case, ["LSIL"] * 9)
    review_the_opening(case, cytotech)
    take(cytotech, case, "release")
    confirm(Cell.objects.filter(state="unreviewed").first(), "NILM", rescreener)

    assert take(rescreener, case, "rescreen").result == "NILM"
