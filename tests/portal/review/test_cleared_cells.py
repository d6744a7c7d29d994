"""A cell that a slide's first stage cleared gets the full method when someone looks at it."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from annotations.analysis import describing, versions
from annotations.analysis.features import stored_features
from annotations.analysis.findings import add_predictions, show
from annotations.learning.cases import cells_of
from annotations.learning.examples import examples
from annotations.learning.snapshots import take_snapshot
from annotations.models import Analysis, Image
from portal.intake import tasks
from tests.desk import file_image
from tests.factories import confirm, make_finding


@pytest.fixture
def cell(case, monkeypatch):
    """The full method would call it LSIL."""
    image = file_image(case, ["NILM"])
    cell = image.cells.create(x=300, y=300)
    bare = replace(make_finding(300, 300), measurements=None, nucleus=[], cytoplasm=[], features=np.empty(0))
    show(add_predictions({cell: bare}, image.analysis.model, 0.25, image.analysis))
    monkeypatch.setattr(versions, "load", lambda version: None)
    monkeypatch.setattr("diagnosis.pipeline.describe", lambda *_: [make_finding(300, 300, "LSIL")])
    return cell


def test_it_is_measured_once_and_a_flag_then_counts(cell, case, client_for, cytotech, run_tasks):
    client, url = client_for(cytotech), f"/api/v1/cells/{cell.pk}/"
    assert client.get(url).json()["prediction"]["measurements"] == {}
    assert client.get(f"{url}similar/").json() == []
    for _ in range(2):
        with run_tasks():
            assert client.post(f"{url}measure/").status_code == 202
    seen = client.get(url).json()["prediction"]
    assert (seen["label"], len(seen["nucleus"]), cell.predictions.count()) == ("LSIL", 4, 2)
    assert cell.pk in client.get(f"/api/v1/cases/{case.pk}/gallery/").json()["to_review"]


def test_a_label_on_it_teaches_with_its_own_features(cell):
    image, version = cell.image, cell.prediction.model
    Analysis.objects.update(bag={"withheld": ""})
    image.analysis.refresh_from_db()
    assert stored_features([cell.pk], version.feature_space) == {}
    twin, borrowed = cells_of(image, version).features
    assert borrowed.tolist() == twin.tolist()

    confirm(cell, "LSIL")
    entry = take_snapshot().cells.get()
    [example] = examples([entry], version, lambda *_: None)
    own = make_finding(300, 300, "LSIL").features.tolist()
    assert example.prediction.vector.tolist() == cells_of(image, version).features[1].tolist() == own


def test_the_screen_says_so_and_then_shows_the_measurements(cell, page, open_case, monkeypatch):
    asked = []
    monkeypatch.setattr("portal.review.decisions.send", lambda task, cell: asked.append(cell))
    open_case()
    with page.expect_response("**/measure/"):
        page.locator(".tile:not(.whole)").last.click()
    expect(page.locator("#no-evidence")).to_contain_text("plainly normal")
    assert asked == [cell.pk]
    describing.describe_cleared_cell(cell)
    expect(page.locator("#measurements")).to_contain_text("N:C ratio")
    expect(page.locator("#opinions")).to_contain_text("LSIL")
    expect(page.get_by_text("0 of 1 flagged reviewed")).to_be_visible()


@pytest.mark.parametrize("packed", [False, True])
def test_it_waits_behind_other_slides_only_if_its_own_must_be_unpacked(cell, packed, monkeypatch):
    Image.objects.update(kind="slide", packed=packed)
    done = []
    monkeypatch.setattr(tasks, "send", lambda task, cell: done.append("queued"))
    monkeypatch.setattr(tasks, "describe_cleared_cell", lambda cell: done.append("measured"))
    tasks.measure_cell(cell.pk)
    assert done == ["queued" if packed else "measured"]
