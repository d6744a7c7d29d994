"""The one JSON shape of an image's result, shared by `predict --json` and the REST API."""

from collections.abc import Iterable
from typing import Any

from diagnosis.labels import BETHESDA

KEYS = (
    *("status", "reason", "sha256", "model", "seconds", "width", "height", "microns_per_pixel"),
    *("scale_from", "suggestion", "abnormal", "note", "whole_slide"),
)
NUMBERS = ("seconds", "microns_per_pixel", "abnormal")


def result_json(*, cells: Iterable[Any] = (), validated: bool = False, **known: Any) -> dict[str, Any]:
    """Every key is always present. What is unknown is null, never an empty string."""
    values = dict.fromkeys(KEYS) | {key: value or None for key, value in known.items()}
    numbers = {key: _rounded(known.get(key)) for key in NUMBERS}
    return values | numbers | {"validated": validated, "cells": [*map(cell_json, cells)]}


def cell_json(cell: Any) -> dict[str, Any]:
    """From a `CellFinding`, or from a stored prediction with the same fields."""
    # PostgreSQL does not keep the order of a JSON object's keys.
    labels = sorted(cell.scores, key=lambda label: ((*BETHESDA, label).index(label), label))
    return {
        "x": int(cell.x),
        "y": int(cell.y),
        "label": cell.label,
        "abnormal": _rounded(cell.abnormal),
        "uncertain": bool(cell.uncertain),
        "scores": {label: _rounded(cell.scores[label]) for label in labels},
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 5)
