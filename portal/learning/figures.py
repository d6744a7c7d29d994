"""The tables and charts of the Models pages."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any

from annotations.models import LabLabel, ModelVersion
from annotations.review.labels import UNSURE, reader_labels
from diagnosis.model.refit import MIN_CELLS_PER_LABEL
from portal.learning.charts import Axis, line_chart, percent_axis

MODELS = {"candidate": "Candidate", "live": "Live model"}
HEADLINES = {
    "high_grade": "High-grade cells flagged",
    "sensitivity": "Abnormal cells flagged",
    "specificity": "Normal cells left alone",
}
CASE_HEADLINES = {
    "abnormal_called_nilm": "Abnormal cases called NILM",
    "normal_cleared": "Normal cases cleared",
    "normal_flagged": "Normal cases flagged",
}
WEEK_TICKS = 7


def gate_figures(comparison: dict[str, Any]) -> dict[str, Any]:
    live, candidate = comparison["live"], comparison["candidate"]
    roc = {name: comparison[model]["roc"] for model, name in MODELS.items()}
    calibration = {
        name: [(part["score"], part["abnormal"]) for part in comparison[model]["calibration"]]
        for model, name in MODELS.items()
    }
    return {
        "by_case": list(_by_case(comparison["cases"])) if "cases" in comparison else [],
        "headlines": [(name, live[key], candidate[key]) for key, name in HEADLINES.items()],
        "classes": [(label, share, candidate["classes"][label]) for label, share in live["classes"].items()],
        "confusions": [(MODELS[model], shaded(comparison[model]["confusion"])) for model in reversed(MODELS)],
        "roc": line_chart(
            "ROC curves of the candidate and the live model",
            percent_axis("Normal cells flagged"),
            percent_axis("Abnormal cells flagged"),
            roc,
            dots=False,
            diagonal=True,
        ),
        "calibration": line_chart(
            "Calibration of the candidate and the live model",
            percent_axis("Score for abnormal"),
            percent_axis("Cells that were abnormal"),
            calibration,
            diagonal=True,
        ),
    }


def _by_case(cases: dict[str, Any]) -> Iterator[list[str]]:
    models = (cases["live"], cases["candidate"])
    for name, title in CASE_HEADLINES.items():
        yield [title, *("{} of {}".format(*model["counts"][name]) for model in models)]
    if cases["live"]["case_auc"] is not None:
        yield ["Abnormal ranked above normal (AUC)", *(f"{model['case_auc']:.2f}" for model in models)]


def shaded(confusion: dict[str, Any]) -> dict[str, Any]:
    """Each count with a shade from 0 to 4, by its share of its row."""
    rows = [
        (row["label"], [(count, -(-4 * count // sum(row["counts"]))) for count in row["counts"]])
        for row in confusion["rows"]
    ]
    return {"columns": confusion["columns"], "rows": rows}


def agreement_chart(weeks: list[dict[str, Any]]) -> dict[str, Any] | None:
    if not weeks:
        return None
    first, last = weeks[0]["week"].toordinal(), weeks[-1]["week"].toordinal()
    step = 7 * max(-(-(last - first) // (7 * WEEK_TICKS)), 1)
    ticks: dict[float, str] = {
        day: f"{date.fromordinal(day):%d %b}" for day in range(first, last + step, step)
    }

    def line(part: str, whole: str) -> list[tuple[int, float]]:
        return [(week["week"].toordinal(), week[part] / week[whole]) for week in weeks if week[whole]]

    lines = {
        "Normal or abnormal": line("agreed", "cells"),
        "Same class": line("same_class", "cells"),
        "Normal or abnormal, read blind": line("blind_agreed", "blind"),
    }
    return line_chart(
        "Agreement between the readers and the model, by week",
        Axis("Week beginning", ticks),
        percent_axis("Cells agreed on"),
        {name: points for name, points in lines.items() if points},
        size=(620, 280),
    )


def label_table(live: ModelVersion, cells: dict[str, int]) -> list[dict[str, Any]]:
    counts = Counter(cells)
    own = {label.name: label for label in LabLabel.objects.all()}
    return [
        {
            "label": label,
            "cells": counts[label],
            "own": own.get(label),
            "learnt": label in live.classes,
            "lacking": max(MIN_CELLS_PER_LABEL - counts[label], 0),
        }
        for label in reader_labels()
        if label != UNSURE
    ]
