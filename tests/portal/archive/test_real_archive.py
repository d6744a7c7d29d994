"""Real slides of another lab, with no server and then in Chromium."""

import json
import os
import re
import shutil
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect

from diagnosis.datasets.mendeley import read_mendeley
from tests.archives import write_archive
from tests.browser import assert_accessible, log_in, open_model_page
from tests.portal.reports.bench import pages_of
from tests.site import MANAGE, running_site


@pytest.fixture(scope="module")
def mendeley(real_data):
    return read_mendeley(real_data / "mendeley-lbc.zip")


@pytest.fixture
def command(tmp_path):
    environment = os.environ | {
        "CYTODESK_DATA": str(tmp_path / "data"),
        "DJANGO_SETTINGS_MODULE": "portal.settings",
    }
    environment.pop("DATABASE_URL", None)
    return lambda *words: subprocess.run(
        [*MANAGE, *map(str, words)], env=environment, capture_output=True, text=True
    )


def lay_out(folder, slides, fields):
    rows = ["accession,result,patient_id"]
    for (name, result), own in slides:
        (folder / name).mkdir(parents=True)
        rows.append(f"{name},{result},P-{name}")
        for number, one in enumerate(own[:fields]):
            Image.fromarray(one.load()).save(folder / name / f"{number}.png")
    (folder / "results.csv").write_text("\n".join(rows))


@pytest.mark.own_lab
def test_train_validate_and_predict_by_case_need_no_server(mendeley, command, tmp_path):
    old, new, model = tmp_path / "old", tmp_path / "new", tmp_path / "model"
    spare = list(write_archive(old, mendeley, abnormal=7, normal=9, fields=3).items())
    lesions, normal = (
        [slide for slide in spare if (slide[0][1] == "NILM") == kind] for kind in (False, True)
    )
    lay_out(new, lesions[-3:] + normal[-6:], fields=3)
    trained = command("train", "--archive", old, "--out", model, "--json")
    assert json.loads(trained.stdout)["learnt"], trained.stderr
    assert "learnt from every patient" in command("validate", old, "--model", model).stderr

    # One case has a file that taught the model, and another is a later case of a patient who did.
    first, second = sorted(path for path in old.iterdir() if path.is_dir())[:2]
    shutil.copytree(first, new / "same-files")
    (new / "same-patient").mkdir()
    (new / "same-patient" / "0.png").write_bytes(b"cut short")
    with (new / "results.csv").open("a") as file:
        file.write(f"\nsame-files,NILM,other\nsame-patient,NILM,P-{second.name}")
    figures = json.loads(command("validate", new, "--model", model, "--json").stdout)
    assert (figures["cases"], figures["learnt_from"]) == (9, ["same-files", "same-patient"])
    assert figures["abnormal_called_nilm"] == 0 < figures["normal_cleared"]

    (new / "results.csv").unlink()
    done = command("predict", "--by-case", "--json", "--model", model, new)
    lines = {line["case"]: line for line in map(json.loads, done.stdout.splitlines())}
    assert [lines[row["case"]]["suggestion"] for row in figures["rows"]] == [
        row["suggestion"] for row in figures["rows"]
    ]
    assert (done.returncode, lines["same-patient"]["status"], lines["same-patient"]["suggestion"]) == (
        1,
        "refused",
        None,
    )
    assert all(line["suggestion"] or line["reason"] for line in lines.values())
    assert not list(tmp_path.rglob("*.sqlite3"))


def test_from_an_archive_to_a_signed_study_a_promotion_and_a_re_ranked_worklist(mendeley, page, tmp_path):
    spare = write_archive(tmp_path / "old", mendeley, abnormal=14, normal=14, fields=3)
    (tmp_path / "old" / "stray").mkdir()
    (tmp_path / "old" / "stray" / "1.png").write_bytes(b"x")
    today = [slide for slide in spare.items() if slide[0][1] == "NILM" and len(slide[1]) > 13][:5]
    lay_out(
        tmp_path / "today", [*today, next(slide for slide in spare.items() if slide[0][1] == "SCC")], fields=3
    )
    with running_site(tmp_path) as site:
        site.add_cast()
        token = site.run("token", "Camera").split()[-1]
        for file in sorted((tmp_path / "today").glob("*/*.png")):
            assert site.submit(token, file, f"T-{file.parent.name}")["validated"] is False
        log_in(page, site.url, "pathologist")
        expect(page.get_by_role("columnheader", name="Priority not validated here")).to_be_visible()
        flagged = page.locator(".worklist tbody").get_by_text("Look first").count()

        open_model_page(page)
        assert_accessible(page)
        page.get_by_role("link", name="Open the archive").click()
        page.get_by_label("Archive folder").set_input_files(tmp_path / "old")
        expect(page.get_by_role("row", name="stray")).to_contain_text("no row in the results")
        assert_accessible(page)
        page.get_by_role("button", name="Import 28 cases").click()
        expect(page.get_by_text("28 cases. 84 of 84 images analysed.")).to_be_visible(timeout=300_000)
        page.get_by_role("button", name="Quick refit").click(timeout=120_000)

        page.get_by_role("link", name="Read and sign its study").click(timeout=120_000)
        expect(page.get_by_text(re.compile(r"It missed \w+ of \d+ patients"))).to_be_visible()
        assert_accessible(page)
        page.get_by_role("button", name="Sign the study").click()
        pdf = page.request.get(site.url + page.get_by_role("link", name="PDF").get_attribute("href"))
        assert "Validation study" in pages_of(pdf.body())[0]
        page.get_by_role("link", name="Go on to promotion").click()
        if page.get_by_label("Reason").count():
            page.get_by_label("Reason").fill("The study is accepted.")
        page.get_by_role("button", name="Promote").click()
        page.get_by_role("button", name="Analyse again").click()

        page.get_by_role("link", name="Cases", exact=True).click()
        expect(page.get_by_text("waiting")).to_have_count(0, timeout=120_000)
        rows = page.locator(".worklist tbody tr")
        expect(rows).to_have_count(6)
        expect(rows.first).to_contain_text(re.compile(r"T-scc.*(HSIL|ASC-H|SCC)\?", re.DOTALL))
        expect(rows.last).to_contain_text("NILM?")
        assert page.locator(".worklist .suggested.high, .worklist .suggested.low").count() < flagged
