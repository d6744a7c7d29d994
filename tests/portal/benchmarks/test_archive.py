import json

import pytest
from django.core.management import call_command

from annotations.models import Image


@pytest.mark.own_lab
@pytest.mark.django_db
def test_a_small_archive_teaches_a_lab_of_its_own(real_data, capsys):
    call_command("benchmark", "archive", str(real_data), "--json", "--fields=3", "--seeds=2", "--seed=100")
    result = json.loads(capsys.readouterr().out)
    first, second = result["splits"]
    assert first["after"] != second["after"] and not Image.objects.exists()
    assert result["case_auc"] > max(result["before"]["case_auc"], 0.9)
    assert result["normal_cleared"] > result["before"]["normal_cleared"] + 0.2
    assert result["abnormal_called_nilm"] <= 0.12 and result["normal_flagged"] <= 0.2
