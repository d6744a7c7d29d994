"""A validation study judged again, with each case's biopsy as its truth in place of its cytology."""

from typing import Any

from diagnosis.evaluation.validation import exact_interval
from diagnosis.labels import HIGH_GRADE as HIGH_GRADE_SUGGESTIONS
from diagnosis.labels import NORMAL
from portal.cases.models import Case
from portal.history.histology import AS_A_RESULT, HIGH_GRADE, LESIONS, Histology, read_histology
from portal.history.matching import biopsy_after
from portal.learning.study_words import share_in_words

SHARES = {
    "high_grade_sensitivity": "CIN 2 or worse, not called NILM",
    "sensitivity": "CIN 1 or worse, not called NILM",
    "high_grade_called_high": "CIN 2 or worse, suggested as high grade",
    "benign_cleared": "Benign biopsy, called NILM",
}
CAUTION = "Mostly abnormal Paps lead to a biopsy, so these cases are not a fair sample of the lab's work."


def against_histology(rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """`rows` are a study's. None if no case has a graded biopsy."""
    suggestions = {int(row["case"]): row["suggestion"] for row in rows}
    cases = Case.objects.prefetch_related("patient__past_results").in_bulk(suggestions)
    graded = {case: grade for case in cases.values() if (grade := _grade(case)) in AS_A_RESULT}
    if not graded:
        return None

    def said(*grades: str) -> list[str | None]:
        return [suggestions[case.pk] for case, grade in graded.items() if grade in grades]

    hits = {
        "high_grade_sensitivity": [each != NORMAL for each in said(*HIGH_GRADE)],
        "sensitivity": [each != NORMAL for each in said(*LESIONS)],
        "high_grade_called_high": [each in HIGH_GRADE_SUGGESTIONS for each in said(*HIGH_GRADE)],
        "benign_cleared": [each == NORMAL for each in said(Histology.BENIGN)],
    }
    counts = {name: [sum(found), len(found)] for name, found in hits.items()}
    return {
        "cases": len(graded),
        "counts": counts,
        "intervals": {name: exact_interval(*count) for name, count in counts.items() if count[1]},
        "misses": [
            {"case": case.pk, "accession": case.accession, "histology": str(Histology(grade).label)}
            for case, grade in graded.items()
            if grade in LESIONS and suggestions[case.pk] == NORMAL
        ],
    }


def histology_lines(found: dict[str, Any]) -> list[tuple[str, str]]:
    return [(title, share_in_words(found, name)) for name, title in SHARES.items()]


def _grade(case: Case) -> str:
    """An archive's own column comes first. An archive case with no date cannot be matched by date."""
    if grade := read_histology(case.histology):
        return grade
    dated = case.collected_on or not case.is_archive
    biopsy = biopsy_after(case.taken_on, case.patient.past_results.all()) if dated else None
    return biopsy.result if biopsy else ""
