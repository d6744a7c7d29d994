import json
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from diagnosis.datasets import read_cric
from portal.benchmarks.slides.against import mostly_normal
from portal.benchmarks.speed import against
from tests.needs import CHECKOUT, need


@pytest.fixture
def one_small_field(real_data, tmp_path):
    field = min(read_cric(real_data / "cric"), key=lambda field: len(field.marks))
    mark = field.marks[0]
    left, top = min(max(mark.x - 210, 0), 860), min(max(mark.y - 128, 0), 700)
    Image.fromarray(field.load()).crop((left, top, left + 420, top + 256)).save(tmp_path / "field.png")
    (tmp_path / "classifications.csv").write_text(
        "image_id,image_filename,bethesda_system,nucleus_x,nucleus_y\n"
        f"1,field.png,{mark.label},{mark.x - left},{mark.y - top}\n"
    )
    return str(tmp_path)


def test_a_commit_runs_beside_the_working_tree(one_small_field, capsys, monkeypatch):
    need((CHECKOUT / ".git").exists(), "a git checkout")
    monkeypatch.setattr(against, "CROWD", 1)
    with pytest.raises(CommandError, match="history"):
        call_command("benchmark", "speed", one_small_field, "--against=no-such-commit")
    call_command("benchmark", "speed", one_small_field, "--json", "--against=HEAD")
    result = json.loads(capsys.readouterr().out)
    ours, theirs = result["working_tree"], result["commit"]
    assert result["times_commit"] == round(theirs["seconds_a_field"] / ours["seconds_a_field"], 2)
    assert ours["crowded_field_cells"] == theirs["crowded_field_cells"] > 0


def test_a_flagged_cell_that_is_not_found_or_is_called_normal_is_lost():
    def result(suggestion, *labels):
        cells = [SimpleNamespace(x=100 * n, y=0, label=label) for n, label in enumerate(labels)]
        return SimpleNamespace(suggestion=suggestion, cells=cells)

    counts = against.losses([result("NILM", "LSIL", "NILM")], [result("HSIL", "HSIL", "LSIL", "SCC")], 20)
    assert list(counts.values()) == [2, 1, 1, 1, 1]


def test_one_field_in_ten_of_the_compared_slide_is_abnormal(real_data):
    fields = mostly_normal(read_cric(real_data / "cric"), 50)
    assert sum(any(mark.label != "NILM" for mark in field.marks) for field in fields) == 5


@pytest.mark.own_lab
def test_every_way_is_timed_on_the_same_field_and_the_ratios_follow(one_small_field, capsys):
    call_command("benchmark", "speed", one_small_field, "--json")
    result = json.loads(capsys.readouterr().out)
    seconds = result["seconds_a_field"]
    ratios = {
        "times_plain": seconds["plain"] / seconds["pipeline_beside_plain"],
        "times_torch": seconds["torch"] / seconds["pipeline"],
        "share_of_network_limit": seconds["networks"] / seconds["pipeline"],
    }
    assert {name: result[name] for name in ratios} == pytest.approx(ratios, rel=0.05)
    assert (result["fields"], result["plain_fields"], result["threads"]) == (1, 1, 1)
    assert result["cells"] > 0 and result["plain_label_agreement"] == 1


@pytest.mark.parametrize(("options", "message"), [((), "is not CRIC"), (("--fields=0",), "1 or more")])
def test_bad_input_is_named(tmp_path, options, message):
    with pytest.raises(CommandError, match=message):
        call_command("benchmark", "speed", str(tmp_path), *options)
