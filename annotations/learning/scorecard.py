"""How one model does on labelled cells. Plain numbers, ready to store as JSON."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from diagnosis.evaluation.metrics import Bootstrap, interval, roc
from diagnosis.labels import BETHESDA, HIGH_GRADE, LOW_GRADE, NORMAL
from diagnosis.results import Array

RESAMPLES = 200
CALIBRATION_BINS = 5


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
    said = np.array(calls.labels, dtype=str)
    flagged = np.isin(said, list(abnormal))
    cleared = ~flagged & ~np.asarray(calls.uncertain, dtype=bool)
    bootstrap, graded = Bootstrap.of(patients, RESAMPLES), sick | normal
    both = bool(sick.any() and normal.any())
    return {
        "auc": _auc(bootstrap.auc(sick, normal, scores), len(set(patients))) if both else None,
        "roc": roc(sick[graded], scores[graded]) if both else [],
        "sensitivity": _share(flagged, sick, bootstrap),
        "specificity": _share(cleared, normal, bootstrap),
        "high_grade": _share(flagged, high, bootstrap),
        "high_grade_missed": int((high & ~flagged).sum()),
        "high_grade_cleared": int((high & cleared).sum()),
        "high_grade_downgraded": int((high & np.isin(said, LOW_GRADE)).sum()),
        "low_grade_upgraded": int((np.isin(labels, LOW_GRADE) & np.isin(said, HIGH_GRADE)).sum()),
        "classes": {
            label: _share(_right(label, calls, flagged, cleared, abnormal), labels == label, bootstrap)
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


def _auc(figure: Array, patients: int) -> dict[str, float]:
    low, high = interval(figure) if patients > 1 else (0, 1)
    return {"value": float(figure[0]), "low": low, "high": high}


def _share(hit: Array, among: Array, bootstrap: Bootstrap) -> dict[str, Any] | None:
    """A share with the wider of two 95% intervals: Wilson's over cells, and a bootstrap over patients."""
    hits, total = int((hit & among).sum()), int(among.sum())
    if not total:
        return None
    ends = [
        *scipy.stats.binomtest(hits, total).proportion_ci(method="wilson"),
        *interval(bootstrap.share(hit, among)),
    ]
    return {"value": hits / total, "hits": hits, "cells": total, "low": min(ends), "high": max(ends)}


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
