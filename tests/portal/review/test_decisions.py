import uuid

import pytest
from django.core.exceptions import PermissionDenied

from annotations.models import Review, Slide
from portal.audit.models import Event
from portal.review import decisions
from tests.desk import file_image, gallery_of, label, post
from tests.factories import confirm, make_image
from tests.portal.reports.bench import NILM, take


@pytest.fixture
def image(case):
    return file_image(case, ["NILM", "NILM", "LSIL"])


@pytest.fixture
def client(client_for, pathologist):
    return client_for(pathologist)


def test_a_label_is_recorded_audited_and_lifts_the_case(client, pathologist, case, image):
    cells = list(image.cells.order_by("id")[:2])
    answer = label(client, cells, "HSIL").json()

    assert [(cell["label"], cell["state"]) for cell in answer["cells"]] == [("HSIL", "confirmed")] * 2
    assert [(r.reader, r.suggestion_visible) for r in Review.objects.all()] == [(pathologist.pk, True)] * 2
    event = Event.objects.get(action="cells.labelled")
    assert (event.user, event.case_id) == (pathologist, case.pk)
    assert event.details == {"cells": [cell.pk for cell in cells], "label": "HSIL"}
    case.refresh_from_db()
    assert (case.confirmed, case.rank > 2) == ("HSIL", True)


def test_an_abnormal_label_brings_a_signed_negative_back(client, pathologist, case, image):
    take(pathologist, case, "sign", NILM)
    label(client, [image.cells.first()], "HSIL")

    case.refresh_from_db()
    assert case.state == "attention"


def test_a_retry_is_carried_out_and_audited_once(client, image):
    action, cell = str(uuid.uuid4()), image.cells.first()
    answers = [label(client, [cell], "HSIL", action=action).json() for _ in range(2)]

    assert answers[0] == answers[1]
    assert Review.objects.count() == Event.objects.filter(action="cells.labelled").count() == 1


def test_a_colleagues_newer_label_is_not_overwritten(client, cytotech, image):
    seen = list(image.cells.order_by("id"))
    confirm(image.cells.get(pk=seen[1].pk), "HSIL", cytotech)
    refused = label(client, seen, "NILM")

    assert (refused.status_code, refused.json()["cell_ids"]) == (409, [seen[1].pk])
    assert [review.label for review in Review.objects.all()] == ["HSIL"]
    assert not Event.objects.filter(action="cells.labelled").exists()


def test_undo_puts_the_case_back(client, case, image):
    action, rank = str(uuid.uuid4()), type(case).objects.get().rank
    label(client, [image.cells.first()], "HSIL", action=action)
    [cell] = post(client, "reviews/undo", undone=action).json()["cells"]

    case.refresh_from_db()
    assert (cell["state"], case.confirmed, case.rank) == ("unreviewed", "", rank)
    assert Event.objects.get(action="review.undone").case_id == case.pk


def test_nobody_can_undo_a_colleagues_review(client, client_for, cytotech, image):
    action = str(uuid.uuid4())
    label(client, [image.cells.first()], "HSIL", action=action)

    assert post(client_for(cytotech), "reviews/undo", undone=action).status_code == 400


@pytest.mark.parametrize(("size", "shape"), [({}, "nucleus"), ({"width": 80, "height": 60}, "box")])
def test_an_added_mark_joins_the_gallery(client, case, image, size, shape):
    post(client, f"images/{image.pk}/cells", x=300, y=200, label="abnormal", **size)

    [cell] = gallery_of(client, case)["rows"][-1]["cells"]
    assert (cell["shape"], cell["x"], cell["y"], cell["label"]) == (shape, 300, 200, "abnormal")


@pytest.mark.parametrize("status", ["not_assessable", "failed", "queued"])
def test_an_image_that_the_model_did_not_assess_can_be_labelled(client, case, status):
    image = file_image(case, status=status)
    post(client, f"images/{image.pk}/label", label="HSIL")

    [shown] = gallery_of(client, case)["images"]
    case.refresh_from_db()
    assert (shown["status"], shown["suggestion"], shown["mark"]["label"]) == (status, None, "HSIL")
    assert case.confirmed == "HSIL"


@pytest.mark.parametrize(
    "body",
    [{"x": 640}, {"x": -1}, {"x": 10**30}, {"width": 10}, {"label": "hsil"}, {"label": ""}, {"action": "1"}],
)
def test_a_bad_mark_is_refused_and_leaves_nothing(client, image, body):
    refused = post(client, f"images/{image.pk}/cells", **{"x": 1, "y": 1, "label": "HSIL", **body})

    assert (refused.status_code, image.cells.count()) == (400, 3)
    assert refused.json()["detail"]


def test_a_pathologist_settles_what_readers_disagree_on(client, cytotech, rescreener, image):
    disputed, unsure, _ = image.cells.order_by("id")
    confirm(confirm(disputed, "LSIL", cytotech), "HSIL", rescreener)
    confirm(unsure, "unsure", cytotech)
    rows = client.get("/api/v1/cells/unsettled/").json()["rows"]
    assert [[cell["id"] for cell in row["cells"]] for row in rows] == [[disputed.pk], [unsure.pk]]
    said = [(opinion["reader"], opinion["label"]) for opinion in rows[0]["cells"][0]["opinions"]]
    assert said == [(cytotech.name, "LSIL"), (rescreener.name, "HSIL")]

    [cell] = post(client, f"cells/{disputed.pk}/settle", label="ASC-H", revision=2).json()["cells"]

    assert (cell["state"], cell["label"]) == ("confirmed", "ASC-H")
    assert Review.objects.last().suggestion_visible
    assert client.get("/api/v1/cells/unsettled/").json()["to_review"] == [unsure.pk]


def test_imported_cells_can_be_settled_and_it_is_audited(client, cytotech):
    image = make_image(Slide.objects.create(subject=uuid.uuid4()), ["LSIL"])
    Slide.objects.update(imported=True)
    cell = confirm(image.cells.get(), "unsure", cytotech)

    assert client.get("/api/v1/cells/unsettled/").json()["to_review"] == [cell.pk]
    assert post(client, f"cells/{cell.pk}/settle", label="LSIL").status_code == 200
    assert Event.objects.get(action="cell.settled").details["cells"] == [cell.pk]


def test_a_labs_own_label_gets_a_key_and_can_be_given(client, image):
    added = client.post("/api/v1/labels/", {"name": "Candida", "abnormal": False}, format="json").json()

    assert (added["key"], added["own"]) == ("7", True)
    assert label(client, [image.cells.first()], "Candida").json()["cells"][0]["label"] == "Candida"


def test_the_functions_check_the_role_themselves(admin, cytotech, image):
    cell, given = image.cells.first(), {"label": "HSIL", "action": uuid.uuid4()}
    for forbidden in (
        lambda: decisions.label_cells(admin, cells={cell.pk: None}, **given),
        lambda: decisions.add_cell(admin, image=image, x=1, y=1, **given),
        lambda: decisions.label_image(admin, image=image, **given),
        lambda: decisions.undo(admin, undone=uuid.uuid4(), action=uuid.uuid4()),
        lambda: decisions.settle(cytotech, cell=cell, **given),
        lambda: decisions.add_label(cytotech, name="Candida", abnormal=False),
    ):
        with pytest.raises(PermissionDenied):
            forbidden()
