"""What an earlier release stored opens whole. Only commands and the HTTP API are used, as by that lab."""

import hashlib
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import requests

from portal.benchmarks.scratch import scratch_lab
from tests.operations.servers import Postgres
from tests.released import unpack


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    yield SimpleNamespace(expected=unpack(folder), data=folder / "data", backup=folder / "backup")
    shutil.rmtree(folder)


class Api:
    def __init__(self, lab, token):
        self.url, self.headers = f"{lab.url}/api/v1/", {"Authorization": f"Bearer {token}"}

    def ask(self, method, path, **options):
        url = path if path.startswith(self.url) else self.url + path
        response = requests.request(method, url, headers=self.headers, timeout=400, **options)
        assert response.ok, (path, response.text)
        return response

    def rows(self, path):
        page = self.ask("GET", path).json()
        return page["results"] + (self.rows(page["next"]) if page["next"] else [])


def assert_whole(lab, expected):
    pathologist, lis = Api(lab, expected["pathologist"]), Api(lab, expected["lis"])
    lab.run("verify")

    cases = lis.rows("cases/")
    assert len(cases) == expected["cases"]
    for case in cases:
        patient = case["patient"]
        query = f"accession={case['accession'].lower()}&patient_id={patient['patient_id']}"
        assert lis.rows(f"cases/?{query}") == [case]
        pathologist.ask("GET", f"cases/{case['id']}/gallery/")
        pathologist.ask("GET", f"cases/{case['id']}/sign-out/")

    reports = [str(report["id"]) for report in lis.rows("reports/")]
    pdfs = {pk: hashlib.sha256(lis.ask("GET", f"reports/{pk}/pdf/").content).hexdigest() for pk in reports}
    assert pdfs == expected["reports"]
    assert {lis.ask("GET", f"reports/{pk}/fhir/").json()["resourceType"] for pk in reports} == {"Bundle"}

    images = pathologist.rows("images/")
    assert sum(image["held"] for image in images) == 1
    cells = {str(i["id"]): pathologist.rows(f"images/{i['id']}/cells/") for i in images if not i["held"]}
    assert {
        image: sorted([cell["x"], cell["y"], cell["label"]] for cell in found if cell["label"])
        for image, found in cells.items()
    } == expected["labels"]

    models = [[model["id"], model["origin"], model["live"]] for model in pathologist.rows("models/")]
    # A later release may add its own starter, but the lab's model stays live.
    assert [model for model in models if model in expected["models"] or model[2]] == expected["models"]


def test_the_data_folder_opens_and_its_own_model_still_reads_images(released, tmp_path):
    expected = released.expected
    shutil.copytree(released.data, tmp_path / "data")
    with scratch_lab(tmp_path) as lab:
        lab.start()
        assert_whole(lab, expected)

        api = Api(lab, expected["pathologist"])
        before = api.ask("GET", "images/2/").json()
        [original] = (released.backup / "files").glob(f"*/{before['sha256']}")
        patient = api.ask("GET", f"cases/{before['case']}/").json()["patient"]
        order = {"accession": "AFTER", "patient_id": patient["patient_id"], "microns_per_pixel": 0.25}
        after = api.ask("POST", "images/?wait=300", data=order, files={"file": original.read_bytes()}).json()

        [live] = api.rows("models/?live=true")
        assert (after["status"], after["model"]) == ("assessed", live["name"]) and after["cells"]
        assert api.ask("GET", f"cases/{after['case']}/").json()["patient"] == patient


@contextmanager
def empty_lab(database, folder):
    if database == "sqlite":
        with scratch_lab(folder) as lab:
            yield lab
    else:
        with Postgres() as server, scratch_lab(folder, DATABASE_URL=server.url) as lab:
            yield lab


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_backup_is_restored(released, database, tmp_path):
    with empty_lab(database, tmp_path) as lab:
        lab.run("restore", released.backup)
        lab.start("--no-workers")
        assert_whole(lab, released.expected)
