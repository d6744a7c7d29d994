import json
from datetime import date

import pytest
from django.core.management import CommandError, call_command

from portal.accounts.roles import CONSOLE
from portal.learning.histology import against_histology
from portal.reports.past_results import record_histology


def test_a_study_is_judged_again_by_the_biopsies(make_case):
    def row(suggestion, biopsy="", **fields):
        case = make_case(**{"state": "archive", "collected_on": date(2024, 1, 1), **fields})
        if biopsy:
            record_histology(CONSOLE, case.patient, taken_on=date(2024, 2, 1), text=biopsy)
        return {"case": case.pk, "suggestion": suggestion}

    unusable = [row("NILM"), row("NILM", "Insufficient"), row("NILM", "CIN 3", collected_on=None)]
    assert against_histology(unusable) is None
    missed = row("NILM", "CIN 3")
    rows = [
        missed,
        row("HSIL", histology="CIN 2"),
        row(None, "SCC"),
        row("LSIL", "CIN 1"),
        row("NILM", "Polyp"),
    ]
    found = against_histology(rows + unusable)
    assert found["counts"] == {
        **{"high_grade_sensitivity": [2, 3], "sensitivity": [3, 4]},
        **{"high_grade_called_high": [1, 3], "benign_cleared": [1, 1]},
    }
    assert found["intervals"]["high_grade_sensitivity"] == pytest.approx((0.0943, 0.9916), abs=1e-4)
    assert [miss["case"] for miss in found["misses"]] == [missed["case"]]


def test_validate_takes_histology_as_its_truth(tmp_path, capsys):
    for name in "ABCD":
        (tmp_path / f"{name}.png").write_bytes(b"not read")
    results = tmp_path / "results.csv"
    results.write_text(
        "accession,result,histology\nA,NILM,CIN 3\nB,HSIL,Cervicitis\nC,LSIL,\nD,LSIL,See note"
    )
    call_command("validate", tmp_path, "--truth", "histology", "--json")
    said = capsys.readouterr()
    assert {row["case"]: row["result"] for row in json.loads(said.out)["rows"]} == {"A": "HSIL", "B": "NILM"}
    assert "“See note” gives no grade" in said.err
    results.write_text("accession,result\nA,NILM")
    with pytest.raises(CommandError, match="No case has a histology"):
        call_command("validate", tmp_path, "--truth", "histology")
