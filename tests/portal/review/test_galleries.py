from datetime import date, timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from portal.audit.models import Event
from portal.review.models import Presence
from portal.review.presence import LAPSES_AFTER
from tests.desk import blindfold, file_image, gallery_of, label, news_of
from tests.factories import confirm


def test_the_gallery_opens_with_the_worst_and_gives_the_rest_on_request(client_for, cytotech, case):
    image = file_image(case, ["NILM"] * 15 + ["uncertain", "LSIL", "HSIL"])
    client = client_for(cytotech)
    gallery = gallery_of(client, case)

    sizes = [(row["key"], len(row["cells"]), row["total"]) for row in gallery["rows"]]
    assert sizes == [("high", 1, 1), ("low", 1, 1), ("uncertain", 1, 1), ("normal", 12, 15)]
    assert len(gallery["to_review"]) == 3
    rest = client.get(f"/api/v1/cases/{case.pk}/gallery/normal/?offset=12").json()["cells"]
    shown = [cell["id"] for row in gallery["rows"] for cell in row["cells"]] + [cell["id"] for cell in rest]
    assert sorted(shown) == sorted(image.cells.values_list("id", flat=True))
    assert Event.objects.get(action="gallery.viewed").case_id == case.pk


def test_a_cell_that_a_reader_picked_out_is_never_out_of_sight(client_for, cytotech, pathologist, case):
    *_, unsure, missed, normal = file_image(case, ["NILM"] * 15).cells.order_by("id")
    for cell, name in ((unsure, "unsure"), (missed, "HSIL"), (normal, "NILM")):
        confirm(cell, name, cytotech)

    first = gallery_of(client_for(pathologist), case)["rows"][0]
    assert [cell["id"] for cell in first["cells"]] == [missed.pk, unsure.pk]

    blindfold(pathologist, case, cytotech)
    assert [row["key"] for row in gallery_of(client_for(pathologist), case)["rows"]] == ["all"]


def test_a_larger_case_takes_no_more_queries(client_for, cytotech, pathologist, make_case):
    client, counts = client_for(cytotech), []
    for images in (1, 4):
        case = make_case()
        for _ in range(images):
            confirm(file_image(case, ["HSIL", "NILM", "LSIL"]).cells.first(), reader=pathologist)
        gallery_of(client, case)
        with CaptureQueriesContext(connection) as queries:
            gallery_of(client, case)
        counts.append(len(queries))

    assert counts[0] == counts[1]


def test_a_held_image_is_mentioned_but_not_shown(client_for, cytotech, case):
    image = file_image(case, held=True)
    client = client_for(cytotech)

    assert gallery_of(client, case)["images"] == []
    assert client.get(f"/api/v1/images/{image.pk}/cells/").status_code == 404
    assert "1 image is held" in gallery_of(client, case)["left_out"][0]


def test_the_page_names_the_patient_as_text_and_is_audited(client_for, cytotech, case):
    case.patient.name, case.patient.birth_date = "<b>Zoë</b>", date(1980, 6, 2)
    case.patient.save()
    case.collected_on = date(2020, 6, 1)
    case.save()
    page = client_for(cytotech).get(f"/cases/{case.pk}/review/").text

    assert "&lt;b&gt;Zoë&lt;/b&gt;" in page
    assert "2 Jun 1980 (39)" in page
    assert Event.objects.get(action="case.viewed").user == cytotech


def test_news_brings_a_colleagues_label_once(client_for, cytotech, pathologist, case):
    cell = file_image(case, ["LSIL", "NILM"]).cells.first()
    client = client_for(cytotech)
    gallery = gallery_of(client, case)
    label(client_for(pathologist), [cell], "HSIL")
    news = news_of(client, case, gallery["cursor"])

    assert [(seen["id"], seen["label"]) for seen in news["cells"]] == [(cell.pk, "HSIL")]
    assert news["stamp"] == gallery["stamp"]
    assert news_of(client, case, news["cursor"])["cells"] == []
    file_image(case, status="queued")
    assert news_of(client, case)["stamp"] != gallery["stamp"]


def test_a_colleague_is_present_until_they_leave_or_fall_silent(client_for, cytotech, pathologist, case):
    mine, theirs = client_for(cytotech), client_for(pathologist)
    assert news_of(theirs, case)["others"] == []
    assert news_of(mine, case)["others"] == [pathologist.name]
    assert f"Open: {pathologist.name}" in mine.get("/").text

    theirs.delete(f"/api/v1/cases/{case.pk}/presence/")
    assert news_of(mine, case)["others"] == []

    Presence.objects.update(seen_at=Presence.objects.get().seen_at - LAPSES_AFTER - timedelta(seconds=1))
    assert news_of(theirs, case)["others"] == []
