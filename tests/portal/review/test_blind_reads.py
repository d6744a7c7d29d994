import re

import pytest
from django.urls import reverse

from annotations.models import Review
from portal.review import galleries
from tests.desk import blindfold, file_image, gallery_of, label, news_of, post
from tests.factories import confirm


@pytest.fixture
def image(case, client_for, cytotech, pathologist):
    """The model and the first reader have both had their say, in words that appear nowhere else."""
    image = file_image(case, ["ASC-H", "NILM", "NILM"])
    first = client_for(cytotech)
    label(first, [image.cells.earliest("id")], "SCC")
    post(first, f"images/{image.pk}/cells", x=333, y=333, label="SCC")
    post(first, f"images/{image.pk}/label", label="SCC")
    blindfold(pathologist, case, cytotech)
    return image


@pytest.fixture
def blind(client_for, pathologist):
    return client_for(pathologist)


def test_nothing_that_the_screen_fetches_gives_the_case_away(blind, client_for, rescreener, case, image):
    def everything(client, row):
        paths = [f"cases/{case.pk}/gallery", f"cases/{case.pk}/gallery/{row}", f"images/{image.pk}/cells"]
        paths += ["worklist/all", f"cases/{case.pk}", f"images/{image.pk}"]
        paths += [f"cases/{case.pk}/gallery/added", *(f"cells/{cell.pk}" for cell in image.cells.all())]
        texts = [client.get(f"/api/v1/{path}/").text for path in paths]
        worklist = re.sub("<option.*?</option>", "", client.get("/").text)  # The menus name every priority.
        return " ".join([*texts, worklist, str(news_of(client, case))])

    secrets = ["ASC-H", "SCC", '"x":333', "scores", '"abnormal":0.9', "Look first"]
    sighted, hidden = everything(client_for(rescreener), "high"), everything(blind, "all")

    assert [secret for secret in secrets if secret in sighted] == secrets
    assert [secret for secret in secrets if secret in hidden] == []


def test_a_blind_gallery_is_one_row_of_unreviewed_cells(blind, case, image):
    gallery = gallery_of(blind, case)

    [row] = gallery["rows"]
    assert [(cell["state"], cell["revision"], cell["opinions"]) for cell in row["cells"]] == [
        ("unreviewed", 0, [])
    ] * 3
    assert (gallery["cursor"], gallery["images"][0]["mark"]) == (0, None)
    assert blind.get(f"/api/v1/cases/{case.pk}/gallery/high/").status_code == 400
    assert blind.get(f"/api/v1/images/{image.pk}/cells/").json()["count"] == 3


def test_a_blind_label_meets_no_clash_and_is_recorded_as_blind(blind, pathologist, image):
    cell = image.cells.earliest("id")
    cell.revision = 0
    answers = [
        label(blind, [cell], "LSIL"),
        post(blind, f"images/{image.pk}/label", label="LSIL", revision=0),
        post(blind, f"images/{image.pk}/cells", label="LSIL", x=5, y=5),
    ]

    for answer in answers:
        [seen] = answer.json()["cells"]
        assert (seen["state"], seen["prediction"], len(seen["opinions"])) == ("confirmed", None, 1)
    assert [r.suggestion_visible for r in Review.objects.filter(reader=pathologist.pk)] == [False] * 3
    cell.refresh_from_db()
    assert (cell.state, cell.worst_label) == ("disputed", "SCC")


def test_a_blind_case_stays_off_the_settle_page(blind, cytotech, image):
    cell = confirm(image.cells.earliest("id"), "unsure", cytotech)

    assert blind.get("/api/v1/cells/unsettled/").json()["rows"] == []
    assert post(blind, f"cells/{cell.pk}/settle", label="NILM").status_code == 400


def test_a_blind_case_stays_out_of_the_teaching_queue(monkeypatch, pathologist, make_case, image):
    other = file_image(make_case(), ["LSIL"])
    monkeypatch.setattr(galleries, "teaching_queue", lambda images: [i.cells.first() for i in images])

    assert galleries.teaching_gallery(pathologist)["to_review"] == [other.cells.get().pk]


def test_a_blind_case_neither_gets_nor_gives_look_alikes(monkeypatch, pathologist, make_case, image):
    secret, other = image.cells.earliest("id"), confirm(file_image(make_case(), ["LSIL"]).cells.get())
    monkeypatch.setattr(galleries, "similar_confirmed", lambda cell, limit: [(secret, 0.9), (other, 0.8)])

    assert [found["label"] for found in galleries.look_alikes(pathologist, other)] == ["LSIL"]
    assert galleries.look_alikes(pathologist, secret) == []


def test_no_total_of_labels_counts_a_blind_case(image, client_for, cytotech, pathologist):
    client_for(pathologist).post("/api/v1/snapshots/")

    def totals(user):
        client = client_for(user)
        [snapshot] = client.get("/api/v1/snapshots/").json()["results"]
        data = client.get(reverse("training-data")).context
        return [
            sum(side.get("SCC", 0) for side in snapshot["counts"].values()),
            sum(snapshot["patients"].values()),
            sum(data["page_obj"][0].sizes.values()),
            sum(row["cells"] for row in data["labels"]),
            sum(week["abnormal"] for week in client.get("/api/v1/agreement/").json()["weeks"]),
            len(client.get(reverse("models")).context["devices"]),
        ]

    assert totals(cytotech) == [3, 1, 3, 3, 1, 1]
    assert totals(pathologist) == [0] * 6
