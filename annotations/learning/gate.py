"""The gate: a candidate against the live model, on the same validation patients."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from annotations.learning.case_gate import is_enough
from annotations.learning.scorecard import Calls, scorecard
from diagnosis.labels import HIGH_GRADE, LOW_GRADE, NORMAL

PASSED, NEEDS_REASON, BLOCKED = "passed", "needs_reason", "blocked"

ENOUGH_HIGH_GRADE_CELLS = 20
ENOUGH_HIGH_GRADE_PATIENTS = 2
ENOUGH_CELLS = 10  # normal ones, and abnormal ones, before a fall in AUC is believed
BLOCKING_AUC_FALL = 0.05
NOTABLE_AUC_FALL = 0.01
NOTABLE_FALL = 0.05  # in sensitivity or specificity
NOTABLE_RISE = 0.2  # in overgrading, which costs less than a miss
LEAST_SPECIFICITY = 0.5
DIFFERING_SHOWN = 60
MISSES = {
    "high_grade_missed": "It misses more high-grade cells than the live model",
    "high_grade_cleared": "It passes more high-grade cells as normal, with no doubt, than the live model",
}


@dataclass(frozen=True)
class Validation:
    cells: Sequence[int]
    labels: Sequence[str]
    patients: Sequence[str]
    drawn: bool = False


def compare(
    validation: Validation,
    live: Calls,
    candidate: Calls,
    abnormal: Collection[str],
    unlearnt: Sequence[str] = (),
    by_case: dict[str, Any] | None = None,
) -> dict[str, Any]:
    labels, patients = validation.labels, validation.patients
    high = [patient for patient, label in zip(patients, labels, strict=True) if label in HIGH_GRADE]
    differing = _differing(validation, live, candidate, abnormal)
    comparison = {
        "drawn": validation.drawn,
        "unlearnt": list(unlearnt),
        "cells": len(labels),
        "patients": len(set(patients)),
        "normal_cells": sum(label == NORMAL for label in labels),
        "abnormal_cells": sum(label in abnormal for label in labels),
        "low_grade_cells": sum(label in LOW_GRADE for label in labels),
        "high_grade_cells": len(high),
        "high_grade_patients": len(set(high)),
        "live": scorecard(labels, patients, live, abnormal),
        "candidate": scorecard(labels, patients, candidate, abnormal),
        "differing_cells": len(differing),
        "differing": differing[:DIFFERING_SHOWN],
    }
    objections, cautions = list(_objections(comparison)), list(_cautions(comparison))
    if by_case:
        comparison["cases"] = {name: by_case[name] for name in ("count", "live", "candidate")}
        objections, cautions = by_case["objections"] + objections, by_case["cautions"] + cautions
    # Where whole cases can tell, it is no fault that few of their cells have labels.
    if not (
        by_case
        and is_enough(by_case["candidate"])
        and by_case["candidate"]["counts"]["high_grade_sensitivity"][1]
    ):
        cautions += _too_few_cells(comparison)
    verdict = BLOCKED if objections else NEEDS_REASON if cautions else PASSED
    return {**comparison, "verdict": verdict, "objections": objections, "cautions": cautions}


def _objections(comparison: dict[str, Any]) -> Iterator[str]:
    """What no reason can overrule."""
    live, candidate = comparison["live"], comparison["candidate"]
    for figure, fault in MISSES.items():
        if candidate[figure] > live[figure]:
            yield f"{fault}: {candidate[figure]} against {live[figure]}, of {comparison['high_grade_cells']}."
            break
    if _flags_most(candidate) and _fall(comparison, "specificity") > 0:
        yield f"It flags most normal cells, and more than the live model does: {_flagged(comparison)}."
    enough = min(comparison["normal_cells"], comparison["abnormal_cells"]) >= ENOUGH_CELLS
    if enough and _fall(comparison, "auc") > BLOCKING_AUC_FALL:
        yield f"It is clearly worse at telling abnormal cells from normal ones: {_auc(comparison)}."


def _cautions(comparison: dict[str, Any]) -> Iterator[str]:
    """What a pathologist may overrule, with a reason on record."""
    if comparison["drawn"]:
        yield "It has learnt from drawn demo cells. Roll it back before you read real images."
    if "HSIL" in comparison["unlearnt"]:
        yield (
            "The method has not learnt HSIL from these cells. So the default classifier does all grading, "
            "and every cell that it flags stays flagged."
        )
    cells = comparison["high_grade_cells"]
    if _flags_most(comparison["candidate"]) or _fall(comparison, "specificity") > NOTABLE_FALL:
        yield f"It flags many normal cells: {_flagged(comparison)}."
    if _fall(comparison, "sensitivity") > NOTABLE_FALL:
        new, old = (comparison[model]["sensitivity"] for model in ("candidate", "live"))
        yield f"It flags fewer of the abnormal cells: {new['hits']} against {old['hits']}, of {old['cells']}."
    new, old = (comparison[model]["high_grade_downgraded"] for model in ("candidate", "live"))
    if new - old > NOTABLE_FALL * cells:
        yield f"It calls more of the high-grade cells low grade: {new} against {old}, of {cells}."
    new, old = (comparison[model]["low_grade_upgraded"] for model in ("candidate", "live"))
    if new - old > NOTABLE_RISE * (low := comparison["low_grade_cells"]):
        yield f"It calls more of the low-grade cells high grade: {new} against {old}, of {low}."
    if _fall(comparison, "auc") > NOTABLE_AUC_FALL:
        yield f"It ranks cells less well: {_auc(comparison)}."


def _too_few_cells(comparison: dict[str, Any]) -> Iterator[str]:
    cells, patients = comparison["high_grade_cells"], comparison["high_grade_patients"]
    if cells < ENOUGH_HIGH_GRADE_CELLS or patients < ENOUGH_HIGH_GRADE_PATIENTS:
        yield (
            "There are too few high-grade validation cells to tell whether it misses more of them. "
            f"That takes {ENOUGH_HIGH_GRADE_CELLS} cells from {ENOUGH_HIGH_GRADE_PATIENTS} patients or more, "
            f"and there are {cells} from {patients}."
        )
    if (normal := comparison["normal_cells"]) < ENOUGH_CELLS:
        yield (
            "There are too few normal validation cells to tell whether it flags too much: "
            f"{normal} of the {ENOUGH_CELLS} needed."
        )


def _fall(comparison: dict[str, Any], figure: str) -> float:
    live, candidate = comparison["live"][figure], comparison["candidate"][figure]
    return live["value"] - candidate["value"] if live else 0.0


def _flags_most(card: dict[str, Any]) -> bool:
    return bool(card["specificity"]) and card["specificity"]["value"] < LEAST_SPECIFICITY


def _flagged(comparison: dict[str, Any]) -> str:
    new, old = (comparison[model]["specificity"] for model in ("candidate", "live"))
    return f"{new['cells'] - new['hits']} against {old['cells'] - old['hits']}, of {old['cells']}"


def _auc(comparison: dict[str, Any]) -> str:
    return (
        f"AUC {comparison['candidate']['auc']['value']:.3f} against {comparison['live']['auc']['value']:.3f}"
    )


def _differing(
    validation: Validation, live: Calls, candidate: Calls, abnormal: Collection[str]
) -> list[dict[str, Any]]:
    """Cells that the two models call differently. The candidate's new misses come first."""

    def call(calls: Calls, index: int) -> dict[str, Any]:
        return {"label": str(calls.labels[index]), "uncertain": bool(calls.uncertain[index])}

    cells: list[dict[str, Any]] = [
        {"cell": cell, "label": label, "live": call(live, index), "candidate": call(candidate, index)}
        for index, (cell, label) in enumerate(zip(validation.cells, validation.labels, strict=True))
        if call(live, index) != call(candidate, index)
    ]
    for cell in cells:
        was, now = (
            (cell[model]["label"] in abnormal) == (cell["label"] in abnormal)
            for model in ("live", "candidate")
        )
        cell["change"] = "same" if was == now else "better" if now else "worse"
    order = ("worse", "better", "same")
    return sorted(
        cells,
        key=lambda cell: (
            order.index(cell["change"]),
            cell["label"] not in HIGH_GRADE,
            cell["label"] not in abnormal,
        ),
    )
