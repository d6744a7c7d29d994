import json
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError, call_command

from annotations.models import Image, ModelVersion
from diagnosis.datasets import Specimen
from portal.benchmarks.loop.rounds import split_by_field
from tests.released import released_starter


@pytest.mark.own_lab
@pytest.mark.django_db
def test_a_small_loop_learns_in_a_lab_of_its_own(real_data, tmp_path, capsys):
    plot = tmp_path / "curve.svg"
    options = [
        "--reviews=100",
        "--crops=300",
        f"--plot={plot}",
        f"--model={released_starter(tmp_path / 'm')}",
    ]
    call_command("benchmark", "loop", str(real_data), "--json", *options)
    result = json.loads(capsys.readouterr().out)
    assert "overstate" not in result["protocol"]
    before, middle, after = result["curves"]["teaching_queue"]
    assert result["auc_after_reviews"] == {"0": before["auc"], "100": after["auc"]}
    assert result["cric_auc_drop"] == before["cric_auc"] - after["cric_auc"]
    assert "promoted" in (middle["outcome"], after["outcome"])
    assert after["auc"] > max(before["auc"] + 0.05, 0.85) and result["cric_auc_drop"] < 0.05
    assert result["curves"]["random"][0] == before
    assert len(ElementTree.parse(plot).findall(".//{*}polyline")) == 2
    assert not (Image.objects.exists() or ModelVersion.objects.exists())


def test_no_field_is_both_reviewed_and_tested_and_each_class_is_tested():
    cells = [
        Specimen(f"{kind}/{field}_{cell}", f"{kind}-{field}", "sipakmed", None, None, [], "cell", False)
        for kind in "abc"
        for field in range(10)
        for cell in range(3)
    ]
    reviewed, tested = ({cell.group for cell in side} for side in split_by_field(cells, 0, seed=0))
    assert reviewed.isdisjoint(tested)
    assert (len(reviewed), sorted(group[0] for group in tested)) == (21, list("aaabbbccc"))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(CommandError, match="is not a folder"):
        call_command("benchmark", "loop", str(tmp_path / "nowhere"))
