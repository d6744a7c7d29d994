"""`predict` on folders, its tables, and the same job from Python."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from PIL import Image

import diagnosis
from annotations.analysis import versions
from diagnosis.cases.folders import sources_in
from diagnosis.datasets.drawn import draw_field
from diagnosis.model.folder import starter
from diagnosis.predicting import cores
from portal.benchmarks.slides.tiling import BARE, write_slide
from tests.needs import CHECKOUT

NAMES = ["=1+1/a;=2+2.jpg", "B-2/deeper/é.jpg"]


@pytest.fixture(scope="module")
def fields(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "fields"
    for seed, name in enumerate(NAMES):
        (folder / name).parent.mkdir(parents=True)
        pixels = draw_field(seed, normal=4, high_grade=3, leukocytes=0).pixels
        Image.fromarray(pixels).save(folder / name, quality=92)
    for clutter in ("notes.txt", ".DS_Store", "B-2/Thumbs.db"):
        (folder / clutter).write_text("no image")
    return folder


def table(rows, *arguments, **options):
    call_command("predict", *arguments, csv=rows, mpp=0.25, stdout=(said := io.StringIO()), **options)
    return list(csv.DictReader(io.StringIO(said.getvalue())))


def test_the_three_tables_agree_and_names_stay_text(fields, monkeypatch, capsys):
    monkeypatch.chdir(fields)
    cells, images, cases = (table(rows, ".") for rows in ("cells", "images", "cases"))

    assert [row["file"] for row in images] == [f"./{NAMES[0]}", NAMES[1]]
    assert [row["case"] for row in cases] == ["'=1+1", "B-2"]
    for image, case in zip(images, cases, strict=True):
        own = [row for row in cells if row["file"] == image["file"]]
        assert len(own) == int(image["cells"]) == int(case["cells"]) > 0
        assert sum(row["label"] != "NILM" for row in own) == int(image["flagged"])
        areas = [float(row["nuclear_area_um2"]) for row in own]
        assert np.median(areas) == pytest.approx(float(case["median_nuclear_area_um2"]))
    scores = [float(value) for name, value in cells[0].items() if name.startswith("score_")]
    assert len(scores) == 6 and sum(scores) == pytest.approx(1, abs=1e-3)
    assert "Files" in capsys.readouterr().err


def test_cells_by_case_name_their_case_and_a_file_with_no_row_is_named(fields, tmp_path, capsys):
    shutil.copytree(fields / "B-2", tmp_path / "007")
    (tmp_path / "007" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(CommandError, match="1 of 1 cases"):
        call_command("predict", tmp_path, csv="cells", by_case=True, mpp=0.25)
    said = capsys.readouterr()
    assert {row["case"] for row in csv.DictReader(io.StringIO(said.out))} == {"007"}
    assert "cut.jpg: The file is cut short" in said.err


def test_a_folder_s_links_pipes_and_circles(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "a.png").touch()
    for name, target in (("linked", "elsewhere"), ("circle", "in"), ("broken.png", "gone")):
        (tmp_path / "in" / name).symlink_to(tmp_path / target)
    os.mkfifo(tmp_path / "in" / "pipe.png")
    found = [Path(source.name).relative_to(tmp_path / "in") for source in sources_in(str(tmp_path / "in"))]
    assert found == [Path("broken.png"), Path("linked/a.png")]


def test_a_large_folder_takes_every_core_and_a_small_one_a_single_process(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    assert [cores._worth_starting([Path("a.png")] * count) for count in (3, 20, 500)] == [1, 3, 8]


def test_the_live_model_is_the_lab_s_own(db, fields, tmp_path):
    field = fields / NAMES[1]
    with pytest.raises(CommandError, match="no live model"):
        call_command("predict", field, model="live")
    own = replace(starter(), thresholds=replace(starter().thresholds, flag=0.3)).save(tmp_path / "own")
    versions.register(own, "starter", live=True, validated=True)

    call_command("predict", field, model="live", mpp=0.25, json=True, stdout=(said := io.StringIO()))

    result = json.loads(said.getvalue())
    assert (result["model"], result["validated"]) == (own.name, True) and own.name != starter().name


def test_a_result_draws_itself(fields, tmp_path):
    result = diagnosis.predict(fields / NAMES[1], mpp=0.25)
    worst = result.cells[0]
    drawn, plain = Image.open(io.BytesIO(result._repr_png_())), Image.open(fields / NAMES[1])
    changed = (np.array(drawn)[: plain.height] != np.array(plain)).any(axis=2)
    assert all(
        changed[round(y) - 2 : round(y) + 3, round(x) - 2 : round(x) + 3].any() for x, y in worst.nucleus
    )
    assert changed.mean() < 0.05 and f"of {len(result.cells)} cells" in repr(result)

    slide = diagnosis.predict(write_slide(tmp_path / "slide.tif", [], [[BARE] * 7]))
    assert (slide.status, slide.draw(1000).width) == ("not_assessable", 1000)
    missing = diagnosis.predict(tmp_path / "missing.png")
    assert (missing.status, missing._repr_png_()) == ("refused", None)
    with pytest.raises(ValueError, match="predict_all"):
        diagnosis.predict(fields)


def test_the_manual_s_ten_lines_run_in_several_processes_without_django(fields):
    lines = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/research/notebook.md").read_text(), re.DOTALL
    )[0]
    assert len([line for line in lines.splitlines() if line]) <= 10
    before = "import joblib, sys, diagnosis.predicting.cores as c; c.FILES_A_PROCESS = 1\n"
    before += "joblib.cpu_count = lambda: 2\n"
    after = (
        "import multiprocessing as m; assert len(m.active_children()) == 2 and 'django' not in sys.modules"
    )
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT), "MPLBACKEND": "agg"}
    subprocess.run(
        [sys.executable, "-c", before + lines + after], cwd=fields.parent, env=environment, check=True
    )

    with (fields.parent / "cells.csv").open(encoding="utf-8") as file:
        found = [(Path(row["file"]).name, int(row["x"]), row["label"]) for row in csv.DictReader(file)]
    alone = [diagnosis.predict(fields / name, mpp=0.25) for name in NAMES]
    assert found == [(Path(one.file).name, cell.x, cell.label) for one in alone for cell in one.cells]
    assert Image.open(fields.parent / "cells.png").width and Image.open(fields.parent / "worst.png").width
