import io
import json
import re

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from annotations.learning.snapshots import take_snapshot
from diagnosis import methods
from portal.accounts.roles import CONSOLE
from portal.learning.training_data import export_snapshot, import_labelled

# Descriptors alone, so that no network is fetched.
QUICK = ("--set", "features=statistical", "--folds", "2")


@pytest.fixture
def folders(tmp_path):
    random, rows = np.random.default_rng(0), ["file;subject;microns_per_pixel"]
    for label, shade in (("nilm", 200), ("HSIL", 60)):
        (tmp_path / "set" / label).mkdir(parents=True)
        for number in range(6):
            pixels = random.integers(shade, shade + 40, (64, 64, 3), np.uint8)
            Image.fromarray(pixels).save(tmp_path / "set" / label / f"{number}.png")
            rows.append(f"{label}/{number}.png;{label}-{number // 2};0,5")
    (tmp_path / "set" / "labels.csv").write_text("\n".join(rows), encoding="utf-8-sig")
    return tmp_path / "set"


@pytest.fixture
def evaluate(settings, tmp_path):
    settings.DATA_DIR = tmp_path / "data"

    def run(*arguments):
        call_command("evaluate", *map(str, arguments), stdout=(output := io.StringIO()))
        return json.loads(output.getvalue()) if "--json" in arguments else output.getvalue()

    return run


def test_it_lists_the_methods_and_their_options(evaluate):
    assert evaluate("--list").split() == [*methods.TITLES, "fusion-svm-paper", "fusion-svm-extended"]
    assert "hidden: mean classes features sum" in evaluate("deep-mlp", "--list")


def test_class_folders_are_grouped_by_patient_and_the_report_stands_alone(evaluate, folders, tmp_path):
    result = evaluate("fusion-svm-paper", folders, *QUICK, "--json", "--report", tmp_path / "report.html")
    assert [result[key] for key in ("protocol", "samples", "groups", "accuracy")] == ["grouped", 12, 6, 1]
    assert result["two_classes"]["confusion"] == [[6, 0], [0, 6]]
    page = (tmp_path / "report.html").read_text()
    for words in (
        "Sensitivity",
        "Specificity",
        "Precision",
        "F1",
        "MCC",
        "Kappa",
        "Confusion",
        "<svg",
        " ms ",
    ):
        assert words in page
    assert not re.search(r"src=|href=|<script|nilm-0", page)


def test_without_patients_the_figures_say_so_and_class_names_stay_text(evaluate, folders, tmp_path):
    (folders / "labels.csv").unlink()
    (folders / "HSIL").rename(folders / "<b>odd")
    text = evaluate("fusion-svm-paper", folders, *QUICK, "--report", tmp_path / "report.html")
    assert "Not grouped by patient" in text
    assert "Normal against abnormal" not in text
    assert "no figure for normal against abnormal" in text
    assert "12 samples state no scale" in text
    assert "12 groups" not in text
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_the_papers_comparisons_are_tabled_and_its_protocol_is_labelled(evaluate, folders):
    options = ("--tsallis-masks", "--protocol", "paper", "--compare", "--effort", "0.01", "--folds", "2")
    text = evaluate("q-fuzzy", folders, *options, "--set", "judge=fuzzy-knn")
    assert "leaks and overstates" in text
    assert re.search(r"selector +fuzzy-knn +naive-bayes +svm +random-forest\n +qpso( +\d+\.\d%){4}", text)


@pytest.mark.django_db
def test_a_snapshot_and_its_export_are_data_sets(evaluate, folders, tmp_path, monkeypatch):
    monkeypatch.setattr("portal.evaluation.datasets.ensure_database", lambda: None)
    import_labelled(CONSOLE, folders)
    snapshot = take_snapshot()
    (tmp_path / "export.zip").write_bytes(b"".join(export_snapshot(CONSOLE, snapshot, "folders")))
    for name in (f"snapshot:{snapshot.pk}", tmp_path / "export.zip"):
        result = evaluate("fusion-svm-paper", name, *QUICK, "--json")
        assert (result["classes"], result["samples"], result["groups"]) == (["HSIL", "NILM"], 12, 6)
    with pytest.raises(CommandError, match="no such snapshot"):
        evaluate("fusion-svm-paper", "snapshot:999999")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--supplied-masks"], "no masks"),
        (["--report", "."], "is a folder"),
        (["--folds", "7"], "7 folds need 7 patients"),
        (["--effort", "nan"], "effort"),
        (["--mpp", "50"], "scale must be"),
        (["--set", "seed=1"], "no option called seed"),
        (["--set", "kernel=round"], "one of quadratic"),
    ],
)
def test_a_wrong_request_is_explained(evaluate, folders, options, message):
    with pytest.raises(CommandError, match=message):
        evaluate("fusion-svm-paper", folders, *options)


def test_a_small_set_claims_no_certainty_and_its_grades_are_in_order(evaluate, folders, tmp_path):
    text = evaluate("fusion-svm-paper", folders, *QUICK)
    assert re.search(r"Sensitivity +100.0% +\(no interval\)", text)
    assert "Too few samples to learn or measure well: HSIL (6), NILM (6)." in text
    assert "no scale" not in text
    (folders / "labels.csv").unlink()
    (folders / "LSIL").mkdir()
    (folders / "HSIL" / "0.png").rename(folders / "LSIL" / "0.png")
    result = evaluate("fusion-svm-paper", folders, *QUICK, "--json", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r'"row">\d\. (\w+)', page)[:3] == ["NILM", "LSIL", "HSIL"]
    shown = [int(count) for count in re.findall(r'%\)">(\d+)</td>', page)[:9]]
    assert shown == np.flip(result["confusion"]).ravel().tolist()
    assert "adds up each side" in page


def test_ctrl_c_says_how_to_resume(evaluate, folders, monkeypatch, capsys):
    def interrupted(plan, samples, cache, progress):
        progress("Fitting", 0.4)
        raise KeyboardInterrupt

    monkeypatch.setattr("portal.evaluation.management.commands.evaluate.evaluate", interrupted)
    with pytest.raises(CommandError, match="again to resume"):
        evaluate("fusion-svm-paper", folders, *QUICK)
    assert not re.search(r"Fitting +100%", capsys.readouterr().err)


@pytest.mark.parametrize("kept", [4, 3000])
def test_a_damaged_picture_is_named_and_left_out(evaluate, folders, kept):
    picture = folders / "HSIL" / "3.png"
    picture.write_bytes(picture.read_bytes()[:kept])
    result = evaluate("fusion-svm-paper", folders, *QUICK, "--json")
    [damaged] = result["damaged"]
    assert result["samples"] == 11 and damaged.startswith("HSIL/3.png: ")
    assert "Left out: HSIL/3.png" in evaluate("fusion-svm-paper", folders, *QUICK)


def test_all_methods_run_in_one_command_and_one_that_fails_costs_no_other(folders, tmp_path, monkeypatch):
    names = ("fusion-svm", "q-fuzzy")  # The first needs 20 cells.
    monkeypatch.setattr(methods, "MODULES", {name: methods.MODULES[name] for name in names})
    options = ("--tsallis-masks", "--effort=0.01", "--folds=2", f"--cache={tmp_path}")
    with pytest.raises(CommandError, match="fusion-svm: Training needs at least 20"):
        call_command("evaluate", "all", str(folders), *options, stdout=(output := io.StringIO()))
    assert re.search(r"\nq-fuzzy +Accuracy +\d+\.\d%.*Grouped folds\n$", output.getvalue())


@pytest.mark.parametrize("options", [["--protocol", "paper"], ["--compare"], ["--set", "features=extended"]])
def test_the_served_method_points_to_the_papers(evaluate, folders, options):
    with pytest.raises(CommandError, match="fusion-svm-paper"):
        evaluate("fusion-svm", folders, *options)
