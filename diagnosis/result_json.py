"""The one JSON shape of an image's result, shared by `predict --json` and the REST API."""

from collections.abc import Iterable
from typing import Any, Protocol

from diagnosis.labels import BETHESDA


class ScoredCell(Protocol):
    @property
    def x(self) -> int: ...
    @property
    def y(self) -> int: ...
    @property
    def label(self) -> str: ...
    @property
    def abnormal(self) -> float: ...
    @property
    def uncertain(self) -> bool: ...
    @property
    def scores(self) -> dict[str, float]: ...


def result_json(
    *,
    status: str,
    reason: str | None = None,
    sha256: str | None = None,
    model: str | None = None,
    seconds: float | None = None,
    width: int | None = None,
    height: int | None = None,
    microns_per_pixel: float | None = None,
    scale_from: str | None = None,
    suggestion: str | None = None,
    abnormal: float | None = None,
    note: str | None = None,
    cells: Iterable[ScoredCell] = (),
    whole_slide: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Every key is always present. What is unknown is null, never an empty string."""
    return {
        "status": status,
        "reason": reason or None,
        "sha256": sha256,
        "model": model or None,
        "seconds": _rounded(seconds),
        "width": width,
        "height": height,
        "microns_per_pixel": _rounded(microns_per_pixel),
        "scale_from": scale_from or None,
        "suggestion": suggestion or None,
        "abnormal": _rounded(abnormal),
        "note": note or None,
        "whole_slide": whole_slide,
        "cells": [cell_json(cell) for cell in cells],
    }


def cell_json(cell: ScoredCell) -> dict[str, Any]:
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
