"""A study's figures in words, for its page, its PDF and `validate` alike."""

from typing import Any

from diagnosis.labels import UNGRADED
from portal.reports.bethesda import Result

SHARES = {
    "sensitivity": "ASC-US or worse, not called NILM",
    "high_grade_sensitivity": "High grade, not called NILM",
    "normal_cleared": "Normal cases cleared",
    "normal_flagged": "Normal cases flagged",
    "abnormal_flagged": "Abnormal cases flagged",
    "high_grade_called_high": "High grade, suggested as high grade",
    "unsatisfactory_called_nilm": "Unsatisfactory cases called NILM",
    "lesion_on_first_screen": "A labelled abnormal cell is in the first 24 tiles",
}
UNKNOWN = {"lesion_on_first_screen": "Not known: no abnormal case has a labelled cell"}


def result_title(result: str) -> str:
    return "Abnormal at look-back" if result == UNGRADED else str(Result(result).label)


def share_in_words(figures: dict[str, Any], name: str) -> str:
    hits, total = figures["counts"][name]
    if not total:
        return UNKNOWN.get(name, "No such case")
    low, high = figures["intervals"][name]
    return f"{hits} of {total}: {hits / total:.0%} ({low:.0%} to {high:.0%})"


def headlines(figures: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [(title, share_in_words(figures, name)) for name, title in SHARES.items()]
    if figures["case_auc"] is not None:
        low, high = figures["intervals"]["case_auc"]
        lines.append(
            ("Abnormal ranked above normal (AUC)", f"{figures['case_auc']:.2f} ({low:.2f} to {high:.2f})")
        )
        lines.append(
            ("One abnormal field in a normal case, called NILM", f"{figures['sparse_called_nilm']:.0%}")
        )
    return lines
