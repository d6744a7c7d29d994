import io
import uuid

import cv2
import pytest
from PIL import Image

from annotations.models import Analysis
from diagnosis.datasets.drawn import draw_field
from portal.bench.models import Bench
from tests.desk import file_image
from tests.factories import png
from tests.micrometers import micrometer
from tests.portal.reports.bench import take


def jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95)
    file.seek(0)
    return file


def sit(client, bench, case, **fields):
    body = {"case": case.pk, "tab": uuid.uuid4(), "opening": True, **fields}
    return client.put(f"/api/v1/benches/{bench.pk}/sitting/", body, format="json")


def test_a_barcode_opens_only_a_case_that_is_to_be_read(case, make_case, cytotech, client_for):
    client = client_for(cytotech)
    assert (
        client.post("/bench/", {"accession": f" {case.accession.lower()} "}).url == f"/bench/cases/{case.pk}/"
    )
    assert "Set up Bench 1" in client.get("/bench/").text
    assert "No case has the accession" in client.post("/bench/", {"accession": "C-9"}).text
    for state in ("cancelled", "archive"):
        assert "takes no pictures" in client.post("/bench/", {"accession": make_case(state=state)}).text

    elsewhere = client_for(cytotech)  # Another computer may stand at another microscope.
    assert (
        "Capture" not in elsewhere.post("/bench/", {"accession": case}, follow=True).text.split("<dialog")[0]
    )
    assert Bench.objects.count() == 1


def test_one_case_is_open_at_a_bench(bench, make_case, cytotech, pathologist, client_for):
    first, second, tab = make_case(), make_case(), uuid.uuid4()
    mine, hers = client_for(cytotech), client_for(pathologist)
    assert sit(mine, bench, first, tab=tab).status_code == 200
    assert sit(mine, bench, first, tab=tab, opening=False).status_code == 200
    assert sit(hers, bench, second).json()["code"] == "in_use"
    assert sit(hers, bench, second, take_over=True).status_code == 200
    assert sit(mine, bench, first, tab=tab, opening=False).json()["code"] == "closed"


def test_a_capture_that_is_sent_twice_and_late_keeps_its_case(bench, make_case, cytotech, client_for):
    first, second, client, data = make_case(), make_case(), client_for(cytotech), png()
    sit(client, bench, second)
    for _ in range(2):
        answer = client.post(
            f"/api/v1/benches/{bench.pk}/captures/", {"case": first.pk, "file": io.BytesIO(data)}
        )
        assert answer.json()["case"] == first.pk
    assert (first.images().count(), second.images().count()) == (1, 0)


def test_the_focus_hint(cytotech, client_for):
    def hint(pixels):
        return client_for(cytotech).post("/api/v1/benches/focus/", {"file": jpeg(pixels)}).json()["hint"]

    sharp = draw_field(3).pixels[:768, :768]
    assert hint(sharp) is None
    assert hint(cv2.GaussianBlur(sharp, (0, 0), 8)) == "The image is out of focus."
    assert "too dark" in hint(sharp // 10)


def test_calibrating_from_a_micrometer(bench, cytotech, client_for):
    client, objective = client_for(cytotech), bench.objectives.first()
    found = client.post(
        "/api/v1/benches/micrometer/", {"file": jpeg(micrometer(40, 4)), "division": 10}
    ).json()
    assert (found["microns_per_pixel"], found["pixels"]) == (pytest.approx(0.25, abs=0.001), 1280 * 960)
    assert client.patch(f"/api/v1/objectives/{objective.pk}/", found, format="json").status_code == 200
    objective.refresh_from_db()
    assert (objective.scale_for(1280 * 960), objective.scale_for(640 * 480)) == (
        found["microns_per_pixel"],
        None,
    )
    cells = client.post("/api/v1/benches/micrometer/", {"file": jpeg(draw_field(1).pixels), "division": 10})
    assert "No row of 10" in cells.json()["detail"]


@pytest.mark.parametrize(
    ("estimates", "expected"),
    [((0.3, 0.32), "at least 3"), ((0.2, 0.3, 0.45), "disagree"), ((0.3, 0.33, 0.31, 0.32, 0.6), "0.32")],
)
def test_calibrating_from_normal_fields(bench, case, cytotech, client_for, estimates, expected):
    client, objective = client_for(cytotech), bench.objectives.first()
    file_image(case)  # taken before this objective was picked
    sit(client, bench, case, objective=objective.pk)
    for scale in estimates:
        Analysis.objects.filter(image=file_image(case)).update(microns_per_pixel=scale)
    Analysis.objects.update(scale_from="estimate")
    assert expected in client.get(f"/api/v1/objectives/{objective.pk}/field-scale/").text


def test_setting_up_a_bench(bench, cytotech, client_for):
    forty, twenty = bench.objectives.all()
    bench.objectives.update(microns_per_pixel=0.25, pixels=100)
    client = client_for(cytotech)
    context = client.get(bench.get_absolute_url()).context
    rows = [context["form"], context["objectives"].management_form, *context["objectives"]]
    shown = {
        f"{before}{field.html_name}": field.value()
        for row in rows
        for field in row
        for before in ("", "initial-")
    }
    typed = {name: value for name, value in shown.items() if value is not None}
    typed |= {
        "name": "Window",
        "objectives-0-name": "40× dry",
        "objectives-1-DELETE": "on",
        "objectives-2-name": "60×",
    }
    assert (
        client.post(bench.get_absolute_url(), typed | {"objectives-2-microns_per_pixel": 9}).status_code
        == 200
    )
    assert list(bench.objectives.all()) == [forty, twenty]
    assert client.post(bench.get_absolute_url(), typed).status_code == 302
    assert list(bench.objectives.values_list("name", "pixels")) == [("40× dry", 100), ("60×", None)]
    assert Bench.objects.get().name == "Window"


@pytest.mark.parametrize(
    ("preferred", "asks"), [(None, [False, True]), ("barcode", [True, True]), ("next_case", [False, False])]
)
def test_what_follows_a_signature(case, pathologist, client_for, preferred, asks):
    client = client_for(pathologist)
    if preferred:
        client.post("/account/preferences/", {"after_signing": preferred})
    take(pathologist, case, "refer")
    assert [client.get(f"/cases/{case.pk}/next/{at}").url == "/bench/" for at in ("", "?bench")] == asks
