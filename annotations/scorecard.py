"""How one model does on labelled cells. Plain numbers, ready to store as JSON."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest, rankdata
from sklearn.metrics import roc_curve

from diagnosis.labels import BETHESDA, HIGH_GRADE, LOW_GRADE, NORMAL
from diagnosis.results import Array

RESAMPLES = 200
CALIBRATION_BINS = 5
ROC_POINTS = 200


@dataclass(frozen=True)
class Calls:
    """What a model said of each cell."""

    labels: Sequence[str]
    abnormal: Array
    uncertain: Array


def scorecard(
    truth: Sequence[str], patients: Sequence[str], calls: Calls, abnormal: Collection[str]
) -> dict[str, Any]:
    labels = np.array(truth, dtype=str)
    scores = np.asarray(calls.abnormal, dtype=float)
    sick, high, normal = np.isin(labels, list(abnormal)), np.isin(labels, HIGH_GRADE), labels == NORMAL
    flagged = np.isin(np.array(calls.labels, dtype=str), list(abnormal))
    cleared = ~flagged & ~np.asarray(calls.uncertain, dtype=bool)
    draws = _resamples(patients)
    graded = sick | normal
    both = bool(sick.any() and normal.any())

    def auc(cells: Array) -> float | None:
        # From ranks, since roc_auc_score's checks of its input would take most of a refit's time.
        cells = cells[graded[cells]]
        positives, negatives = sick[cells].sum(), normal[cells].sum()
        if not (positives and negatives):
            return None
        return float((rankdata(scores[cells])[sick[cells]].mean() - (positives + 1) / 2) / negatives)

    return {
        "auc": _with_interval(auc, len(labels), draws) if both else None,
        "roc": _roc(sick[graded], scores[graded]) if both else [],
        "sensitivity": _share(flagged, sick, draws),
        "specificity": _share(cleared, normal, draws),
        "high_grade": _share(flagged, high, draws),
        "high_grade_missed": int((high & ~flagged).sum()),
        "high_grade_cleared": int((high & cleared).sum()),
        "high_grade_downgraded": int((high & np.isin(np.array(calls.labels, dtype=str), LOW_GRADE)).sum()),
        "classes": {
            label: _share(_right(label, calls, flagged, cleared, abnormal), labels == label, draws)
            for label in _in_order(truth)
        },
        "confusion": _confusion(truth, calls.labels),
        "calibration": _calibration(sick[graded], scores[graded]),
    }


def _right(label: str, calls: Calls, flagged: Array, cleared: Array, abnormal: Collection[str]) -> Array:
    """An abnormal cell must be flagged, a normal one left alone, and any other given its own name."""
    if label in abnormal:
        return flagged
    return cleared if label == NORMAL else np.array(calls.labels, dtype=str) == label


def _resamples(patients: Sequence[str]) -> list[Array]:
    """Cells of one patient resemble each other, so it is patients that are drawn again."""
    keys = np.array(patients, dtype=str)
    cells = [np.flatnonzero(keys == key) for key in np.unique(keys)]
    if len(cells) < 2:
        return []
    picks = np.random.default_rng(0).integers(len(cells), size=(RESAMPLES, len(cells)))
    return [np.concatenate([cells[patient] for patient in pick]) for pick in picks]


def _with_interval(figure: Callable[[Array], float | None], size: int, draws: list[Array]) -> dict[str, Any]:
    again = [value for value in map(figure, draws) if value is not None]
    low, high = np.percentile(again, [2.5, 97.5]) if again else (0, 1)
    return {"value": figure(np.arange(size)), "low": float(low), "high": float(high)}


def _share(hit: Array, among: Array, draws: list[Array]) -> dict[str, Any] | None:
    """A share with the wider of two 95% intervals: Wilson's over cells, and a bootstrap over patients."""
    hits, total = int((hit & among).sum()), int(among.sum())
    if not total:
        return None
    wilson = binomtest(hits, total).proportion_ci(method="wilson")
    again = [hit[cells][among[cells]].mean() for cells in draws if among[cells].any()] or [hits / total]
    low, high = np.percentile(again, [2.5, 97.5])
    interval = {"low": float(min(low, wilson.low)), "high": float(max(high, wilson.high))}
    return {"value": hits / total, "hits": hits, "cells": total, **interval}


def _roc(sick: Array, scores: Array) -> list[list[float]]:
    false, true, _ = roc_curve(sick, scores)
    kept = np.unique(np.linspace(0, len(false) - 1, ROC_POINTS).round().astype(int))
    return np.column_stack([false, true])[kept].round(4).tolist()


def _calibration(sick: Array, scores: Array) -> list[dict[str, float]]:
    bins = np.minimum((scores * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return [
        {
            "score": float(scores[inside].mean()),
            "abnormal": float(sick[inside].mean()),
            "cells": int(inside.sum()),
        }
        for inside in (bins == index for index in np.unique(bins))
    ]


def _confusion(truth: Sequence[str], called: Sequence[str]) -> dict[str, Any]:
    counts = Counter(zip(truth, called, strict=True))
    columns = _in_order([*BETHESDA, *called])
    rows = [
        {"label": label, "counts": [counts[label, other] for other in columns]} for label in _in_order(truth)
    ]
    return {"columns": columns, "rows": rows}


def _in_order(labels: Sequence[str]) -> list[str]:
    present = {str(label) for label in labels}
    return [*(label for label in BETHESDA if label in present), *sorted(present - set(BETHESDA))]
