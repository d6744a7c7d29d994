"""The gate by case: a candidate against the live model, on the same validation cases."""

from collections.abc import Iterator
from typing import Any

from diagnosis.labels import ABNORMAL_RESULTS, HIGH_GRADE_RESULTS, NORMAL

ENOUGH_CASES = 5  # Abnormal ones, and normal ones.
BLOCKING_AUC_FALL = 0.05
NOTABLE_FALL = 0.1  # In the share of normal cases that are cleared.
MOST_MISSED = 0.2
COMPARED = (
    "case_auc",
    "counts",
    "abnormal_called_nilm",
    "normal_cleared",
    "normal_flagged",
    "sparse_called_nilm",
)

Figures = dict[str, Any]


def compare_cases(live: Figures, candidate: Figures, learnt_from_results: bool) -> dict[str, Any]:
    """Both are studies of the same cases in the same order."""
    newly_cleared = [
        after
        for before, after in zip(live["rows"], candidate["rows"], strict=True)
        if after["suggestion"] == NORMAL and NORMAL not in (before["suggestion"], after["result"])
    ]
    results = [row["result"] for row in newly_cleared]
    return {
        "count": candidate["cases"],
        "live": {name: live[name] for name in COMPARED},
        "candidate": {name: candidate[name] for name in COMPARED},
        "objections": list(_objections(live, candidate, results)),
        "cautions": list(_cautions(live, candidate, results, learnt_from_results)),
    }


def is_enough(figures: Figures) -> bool:
    return min(figures["counts"][name][1] for name in ("sensitivity", "normal_cleared")) >= ENOUGH_CASES


def _objections(live: Figures, candidate: Figures, newly_cleared: list[str]) -> Iterator[str]:
    if high := sum(result in HIGH_GRADE_RESULTS for result in newly_cleared):
        yield f"It calls {_cases(high, 'high-grade')} NILM that the live model held for a reader."
    if not is_enough(candidate):
        return
    missed, total = candidate["counts"]["abnormal_called_nilm"]
    if missed > max(MOST_MISSED * total, live["counts"]["abnormal_called_nilm"][0]):
        yield f"It calls {missed} of {total} abnormal cases NILM, which is more than the live model does."
    if live["case_auc"] - candidate["case_auc"] > BLOCKING_AUC_FALL:
        new, old = candidate["case_auc"], live["case_auc"]
        yield f"It is clearly worse at ranking cases: AUC {new:.2f} against {old:.2f}."


def _cautions(live: Figures, candidate: Figures, newly_cleared: list[str], learnt: bool) -> Iterator[str]:
    if low := sum(
        result in ABNORMAL_RESULTS and result not in HIGH_GRADE_RESULTS for result in newly_cleared
    ):
        yield f"It calls {_cases(low, 'low-grade')} NILM that the live model held for a reader."
    if unreadable := sum(result not in ABNORMAL_RESULTS for result in newly_cleared):
        yield f"It calls {_cases(unreadable, 'unsatisfactory')} NILM that the live model held for a reader."
    (cleared, normal), abnormal = candidate["counts"]["normal_cleared"], candidate["counts"]["sensitivity"][1]
    if learnt and not is_enough(candidate):
        yield (
            f"Its thresholds were tried on only {abnormal} abnormal and {normal} normal validation cases. "
            f"It takes {ENOUGH_CASES} of each to tell anything."
        )
    elif learnt and not candidate["counts"]["high_grade_sensitivity"][1]:
        yield "No validation case is high grade, so nothing shows whether it would miss one."
    if is_enough(candidate) and live["normal_cleared"] - candidate["normal_cleared"] > NOTABLE_FALL:
        before = live["counts"]["normal_cleared"][0]
        yield f"It clears fewer normal cases: {cleared} against {before}, of {normal}."


def _cases(count: int, kind: str) -> str:
    return f"{count} {kind} case{'s' * (count > 1)}"
