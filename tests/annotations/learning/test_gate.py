import json

import numpy as np
import pytest

from annotations.learning.gate import Validation, compare
from annotations.learning.scorecard import Calls, scorecard
from diagnosis.labels import ABNORMAL

TRUTH = ["HSIL"] * 20 + ["LSIL"] * 20 + ["NILM"] * 60


def calls(labels, uncertain=()):
    scores = np.array([0.1 if label == "NILM" else 0.9 for label in labels])
    return Calls(list(labels), scores, np.isin(np.arange(len(labels)), list(uncertain)))


def but(wrong, labels=TRUTH):
    return [wrong.get(index, label) for index, label in enumerate(labels)]


def gate(live, candidate, truth=TRUTH, patients=10):
    validation = Validation(range(len(truth)), truth, [str(index % patients) for index in range(len(truth))])
    return compare(validation, live, candidate, ABNORMAL)


def test_a_better_candidate_passes_and_the_differing_cells_are_listed_with_its_mistakes_first():
    result = gate(calls(but({0: "NILM", 1: "NILM", 50: "LSIL"})), calls(but({60: "ASC-US", 5: "SCC"})))
    assert (result["verdict"], result["objections"], result["cautions"]) == ("passed", [], [])
    changes = [(one["cell"], one["change"]) for one in result["differing"]]
    assert changes == [(60, "worse"), (0, "better"), (1, "better"), (50, "better"), (5, "same")]
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_one_more_high_grade_miss_blocks_a_candidate_that_is_otherwise_better():
    live = calls(but(dict.fromkeys(range(20, 35), "NILM")))
    result = gate(live, calls(but({0: "NILM"})))
    assert result["verdict"] == "blocked"
    assert result["objections"] == [
        "It misses more high-grade cells than the live model: 1 against 0, of 20."
    ]


def test_calling_high_grade_cells_low_grade_needs_a_reason():
    result = gate(calls(TRUTH), calls(but({0: "LSIL", 1: "ASC-US"})))
    assert result["verdict"] == "needs_reason"
    assert result["cautions"] == ["It calls more of the high-grade cells low grade: 2 against 0, of 20."]


def test_calling_low_grade_cells_high_grade_needs_a_reason():
    low = [index for index, label in enumerate(TRUTH) if label == "LSIL"]
    result = gate(calls(TRUTH), calls(but(dict.fromkeys(low[:6], "SCC"))))
    assert result["cautions"] == [
        f"It calls more of the low-grade cells high grade: 6 against 0, of {len(low)}."
    ]


def test_moving_a_high_grade_cell_from_uncertain_to_normal_blocks_too():
    missed = but({0: "NILM"})
    assert "as normal, with no doubt" in gate(calls(missed, uncertain=[0]), calls(missed))["objections"][0]


@pytest.mark.parametrize("candidate", [calls(["HSIL"] * 100), calls(TRUTH, uncertain=range(100))])
def test_flagging_or_doubting_everything_does_not_pass(candidate):
    result = gate(calls(but({0: "NILM"})), candidate)
    assert (result["verdict"], result["candidate"]["high_grade_missed"]) == ("blocked", 0)
    assert "flags most normal cells" in result["objections"][0]


def test_flagging_everything_does_not_pass_even_if_the_live_model_does_so_too():
    assert gate(calls(["HSIL"] * 100), calls(["SCC"] * 100))["verdict"] == "needs_reason"


def test_losing_the_low_grade_cells_does_not_pass():
    assert gate(calls(TRUTH), calls(but(dict.fromkeys(range(20, 40), "NILM"))))["verdict"] == "blocked"
    assert gate(calls(TRUTH), calls(but(dict.fromkeys(range(20, 23), "NILM"))))["verdict"] == "needs_reason"


@pytest.mark.parametrize(("truth", "patients"), [(TRUTH[1:], 10), (TRUTH, 1), (TRUTH[40:], 10), ([], 1)])
def test_too_few_high_grade_cells_or_patients_is_said_plainly(truth, patients):
    result = gate(calls(truth), calls(truth), truth, patients)
    assert result["verdict"] == "needs_reason"
    assert "too few high-grade validation cells" in result["cautions"][0]


def test_the_figures_match_a_count_by_hand():
    card = scorecard(TRUTH, ["a"] * 100, calls(but({0: "NILM", 20: "HSIL", 99: "LSIL"})), ABNORMAL)
    high = card["classes"]["HSIL"]
    assert (high["hits"], high["cells"]) == (19, 20)
    assert (high["low"], high["high"]) == pytest.approx((0.764, 0.991), abs=0.001)  # Wilson's interval
    assert card["auc"]["value"] == pytest.approx((39 / 40 + 59 / 60) / 2)
    assert card["confusion"]["rows"][1] == {"label": "LSIL", "counts": [0, 0, 19, 0, 1, 0]}
    assert [(part["cells"], part["abnormal"]) for part in card["calibration"]] == [
        (60, 1 / 60),
        (40, 39 / 40),
    ]


def test_misses_that_all_lie_in_one_patient_widen_the_interval():
    said = calls(but(dict.fromkeys(range(5), "NILM")))
    together, spread = (
        scorecard(TRUTH, patients, said, ABNORMAL)["high_grade"]
        for patients in ([str(i // 5 % 4) for i in range(100)], [str(i % 5) for i in range(100)])
    )
    assert together["value"] == spread["value"] == 0.75
    assert together["low"] < spread["low"]


def test_a_method_that_has_not_learnt_hsil_needs_a_reason():
    validation = Validation(range(len(TRUTH)), TRUTH, [str(index % 10) for index in range(len(TRUTH))])
    results = [
        compare(validation, calls(TRUTH), calls(TRUTH), ABNORMAL, [grade]) for grade in ("SCC", "HSIL")
    ]
    assert [result["verdict"] for result in results] == ["passed", "needs_reason"]
