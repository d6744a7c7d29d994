import hashlib
import json
import os
import shutil
import subprocess

import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from diagnosis.datasets.drawn import draw_field
from diagnosis.labels import BETHESDA
from diagnosis.model.folder import STARTER
from tests.site import MANAGE

KEYS = {"file", "status", "reason", "sha256", "model", "seconds", "width", "height", "microns_per_pixel"}
KEYS |= {"scale_from", "suggestion", "validated", "abnormal", "cells", "note", "whole_slide"}


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    path = tmp_path_factory.mktemp("predict") / "champ é 图.JPG"  # a PNG, whatever its name says
    pixels = draw_field(3, normal=5, koilocytes=1, high_grade=3).pixels
    Image.fromarray(pixels).save(path, "PNG", dpi=(101_600, 101_600), compress_level=1)
    return path


def test_json_has_one_line_a_file_in_order_and_needs_no_database(field, tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "nothing").mkdir()
    (tmp_path / "cut.png").write_bytes(field.read_bytes()[:5000])
    Image.new("RGB", (640, 480), "white").save(tmp_path / "blank.png")
    files = ["empty.png", "missing.png", str(field), "cut.png", "nothing", "blank.png"]
    environment = {
        **os.environ,
        "CYTODESK_DATA": str(tmp_path / "data"),
        "DJANGO_SETTINGS_MODULE": "portal.settings",
    }
    environment.pop("DATABASE_URL", None)
    done = subprocess.run(
        [*MANAGE, "predict", "--json", *files], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["file"] for result in results] == files
    assert [result["status"] for result in results] == [
        *("refused", "refused", "assessed", "refused", "refused", "not_assessable")
    ]
    assert all(set(result) == KEYS and (result["suggestion"] or result["reason"]) for result in results)
    assert (done.returncode, "4 of 6 files" in done.stderr) == (1, True)
    assert not list(tmp_path.rglob("*.sqlite3"))

    good = results[2]
    assert good["sha256"] == hashlib.sha256(field.read_bytes()).hexdigest()
    assert (good["width"], good["height"], good["microns_per_pixel"], good["scale_from"]) == (
        1280,
        960,
        0.25,
        "file",
    )
    assert set(good["cells"][0]) == {"x", "y", "label", "abnormal", "uncertain", "scores"}
    assert tuple(good["cells"][0]["scores"]) == BETHESDA


def test_the_table_with_a_given_scale_and_model(field, tmp_path, capsys):
    call_command("predict", field, mpp=0.26, model=shutil.copytree(STARTER, tmp_path / "model"))
    header, row, worst = capsys.readouterr().out.splitlines()
    assert header.index("µm/px") == row.index("0.26 (request)")
    assert worst.startswith("    Worst: ")


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [(["--mpp", "40"], "between"), (["--mpp", "nan"], "between"), (["--model", "nowhere"], "model")],
)
def test_a_bad_option_is_named(arguments, sentence):
    with pytest.raises(CommandError, match=sentence):
        call_command("predict", "a.png", *arguments)
