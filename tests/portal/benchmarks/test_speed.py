import json

import pytest
from django.core.management import CommandError, call_command
from PIL import Image

from diagnosis.datasets import read_cric


def test_every_way_is_timed_on_the_same_field_and_the_ratios_follow(real_data, tmp_path, capsys):
    field = min(read_cric(real_data / "cric"), key=lambda field: len(field.marks))
    mark = field.marks[0]
    left, top = min(max(mark.x - 210, 0), 860), min(max(mark.y - 128, 0), 700)
    Image.fromarray(field.load()).crop((left, top, left + 420, top + 256)).save(tmp_path / "field.png")
    (tmp_path / "classifications.csv").write_text(
        "image_id,image_filename,bethesda_system,nucleus_x,nucleus_y\n"
        f"1,field.png,{mark.label},{mark.x - left},{mark.y - top}\n"
    )
    call_command("benchmark", "speed", str(tmp_path), "--json")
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
