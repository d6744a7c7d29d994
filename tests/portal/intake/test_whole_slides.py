import io
import json
import shutil
from contextlib import suppress

import pytest
from django.core.management import CommandError, call_command
from PIL import Image as Pillow

from annotations.analysis import slide_map
from annotations.models import Image
from diagnosis.slides.regions import FOREIGN, Area
from diagnosis.slides.scan import Box
from diagnosis.slides.tally import Tally
from portal.celery import SLIDES, UPLOADS
from portal.intake import answers, tasks
from portal.reports.concerns import concerns
from portal.reports.findings import Findings
from portal.reports.freezing import _method
from tests.portal.uploads import upload
from tests.slides import RED, damage, dotted, dotted_slide, without_networks, write_mrxs

pytestmark = pytest.mark.django_db


@pytest.fixture
def path(monkeypatch, tmp_path):
    without_networks(monkeypatch)
    return dotted_slide(tmp_path / "slide.tif")


@pytest.fixture
def send(client_for, camera, run_tasks):
    def send(path):
        with run_tasks():
            return upload(client_for(camera), path.read_bytes()).json()["id"]

    return send


def test_a_slide_is_recognised_analysed_and_paged(path, send, client_for, camera, lis):
    image, client = send(path), client_for(camera)
    result = client.get(f"/api/v1/images/{image}/").json()
    assert (result["status"], result["suggestion"], result["scale_from"]) == ("assessed", "HSIL", "file")
    assert (result["cells"], result["whole_slide"]["squamous_cells"]) == ([], 3)
    first = client.get(result["cells_url"], {"page_size": 2}).json()
    cells = first["results"] + client.get(first["next"]).json()["results"]
    assert [cell["label"] for cell in cells] == ["HSIL", "NILM", "NILM"]
    assert client_for(lis).get(result["cells_url"]).status_code == 404
    assert Image.objects.get().slide.case_link.case.suggestion == "HSIL"


def test_none_of_a_slides_work_goes_to_the_uploads_queue(path, client_for, camera, run_tasks, monkeypatch):
    sent = []

    def route(task, *ids):
        sent.append(tasks.app.amqp.router.route({}, task.name)["queue"].name)
        task(*ids)

    monkeypatch.setattr(tasks, "send", route)
    upload(client_for(camera), path.read_bytes())
    assert (sent, Image.objects.get().status) == ([SLIDES] * 4, "assessed")
    assert tasks.app.amqp.router.route({}, tasks.analyse_image.name)["queue"].name == UPLOADS


def test_the_sweep_alone_finishes_a_slide(path, client_for, camera, run_tasks):
    upload(client_for(camera), path.read_bytes())  # Its message is never sent.
    with run_tasks():
        tasks.sweep(at_start=True)
    assert Image.objects.get().status == "assessed"


def test_a_blind_reader_gets_the_map_without_suspicions(path, send, client_for, cytotech, monkeypatch):
    url, client = f"/api/v1/images/{send(path)}/", client_for(cytotech)
    assert len(client.get(f"{url}map/").json()["suspicious"]) == 1
    monkeypatch.setattr(answers, "is_blind", lambda user, case: True)
    blind = client.get(f"{url}map/").json()
    assert (blind["suspicious"], blind["suspicious_areas"], blind["squamous_cells"]) == ([], None, 3)
    assert client.get(f"{url}scored-cells/").json()["count"] == 0


def test_tiles_come_from_the_pyramid(path, send, client_for, cytotech):
    image, client = send(path), client_for(cytotech)

    def picture(name):
        return Pillow.open(io.BytesIO(client.get(f"/images/{image}/{name}.jpg").content))

    assert picture("around/1100/500").getpixel((112, 112)) == pytest.approx(RED, abs=25)
    assert picture("tiles/12/2/0").getpixel((1100 - 1023, 500)) == pytest.approx(RED, abs=25)
    sizes = [picture(name).size for name in ("tiles/9/0/0", "thumbnail", "around/0/0")]
    assert sizes == [(320, 112), (256, 90), (224, 224)]
    assert client.get(f"/images/{image}/tiles/12/5/0.jpg").status_code == 404


def test_a_partly_damaged_slide_is_shown_to_admin_and_signer(path, send, client_for, admin):
    image = Image.objects.get(pk=send(damage(path, x=0)))
    case, findings = image.slide.case_link.case, Findings(adequacy="satisfactory", negative=True)
    assert "partly_read_images" in [concern.code for concern in concerns(case, findings)]
    assert "a whole-slide scan (2 squamous cells counted, 100% of" in _method(case, findings)
    assert "Partly failed" in client_for(admin).get("/images/stuck/").text
    assert client_for(admin).post(f"/api/v1/images/{image.pk}/retry/").json()["status"] == "queued"


def codes_on_signing(image, **findings):
    case = Image.objects.get(pk=image).slide.case_link.case
    return [concern.code for concern in concerns(case, Findings(adequacy="satisfactory", **findings))]


def test_a_negative_on_too_few_cells_is_put_to_the_signer(path, send, monkeypatch):
    image = send(path)
    assert "scant_images" in codes_on_signing(image, negative=True)
    assert "scant_images" not in codes_on_signing(image, squamous="LSIL")
    monkeypatch.setattr(slide_map, "FEWEST_SQUAMOUS", 3)
    assert "scant_images" not in codes_on_signing(image, negative=True)


def test_a_speck_of_what_may_be_tissue_is_put_to_the_signer(path, send, monkeypatch):
    image = send(path)
    assert "partly_read_images" not in codes_on_signing(image, negative=True)
    areas = [Area(Box(0, 0, 100, 100), 1.0)] * 99 + [Area(Box(0, 100, 100, 100), 1.0, FOREIGN)]
    monkeypatch.setattr(slide_map, "_tallies", lambda regions: [Tally(areas)])
    assert "partly_read_images" in codes_on_signing(image, negative=True)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("A1/1.2.840.dcm", "of case A1"),
        ("today/A1.dcm", "of case A1"),
        ("A1/A1_2.dcm", "of case A1"),
        ("A1/1.dcm", "named after different cases"),
    ],
)
def test_a_dicom_slide_of_one_file_goes_by_its_folder_too(name, outcome, make_case, real_data, tmp_path):
    make_case(accession="A1"), make_case(accession="1")
    (path := tmp_path / "scanner" / name).parent.mkdir(parents=True)
    shutil.copy(real_data / "slides" / "sm_image.dcm", path)
    with suppress(CommandError):
        call_command("import_slides", tmp_path / "scanner", settled=0, stdout=(said := io.StringIO()))
    assert outcome in said.getvalue()


def test_a_scanners_folder_is_taken_in_once(path, make_case, tmp_path, run_tasks):
    first, second = make_case(accession="A1"), make_case(accession="B_2")
    folder = write_mrxs(tmp_path / "scanner", dotted([(100, 100)]))
    path.rename(folder / "B_2_repeat.tif")
    dotted_slide(folder / "unordered.tif")
    (folder / "A1_cut.svs").write_bytes(b"II*\0")
    (folder / "A1_zeiss.czi").write_bytes(b"ZISRAWFILE")

    def take_in():
        with run_tasks(), pytest.raises(CommandError, match="3 of 5"):
            call_command("import_slides", folder, settled=0, stdout=(said := io.StringIO()))
        return [line.split(": ")[1] for line in said.getvalue().splitlines()]

    assert take_in() == ["added", "refused", "refused", "added", "refused"]
    assert take_in() == ["already there", "refused", "refused", "already there", "refused"]
    assert [(one.packed, one.cells.count()) for one in first.images()] == [(True, 1)]
    assert second.slide_links.get().name == "repeat"


def test_predict_reads_a_slide(path):
    call_command("predict", path, json=True, stdout=(said := io.StringIO()))
    result = json.loads(said.getvalue())
    assert (result["suggestion"], len(result["cells"]), result["whole_slide"]["regions"]) == ("HSIL", 3, 3)
