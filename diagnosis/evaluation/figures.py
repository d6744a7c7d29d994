"""Scores a model's results against a set's marks, through the same path as an upload."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from diagnosis.datasets import Specimen
from diagnosis.labels import ABNORMAL, HIGH_GRADE, LSIL_OR_WORSE, NORMAL
from diagnosis.model import Model
from diagnosis.nuclei import MATCH_MICRONS, match
from diagnosis.pipeline import assess
from diagnosis.progress import Progress
from diagnosis.results import Array, Assessment, Scale

RESAMPLES = 300
Figures = dict[str, float | None]


@dataclass(frozen=True)
class Outcome:
    specimen: Specimen
    assessment: Assessment

    @property
    def marks(self) -> list[str]:
        return [mark.label for mark in self.specimen.marks]


def assess_all(
    model: Model,
    specimens: Sequence[Specimen],
    progress: Progress,
    *,
    tell_scale: bool = True,
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for specimen in specimens:
        progress("Assessing", len(outcomes) / len(specimens))
        known = specimen.microns_per_pixel if tell_scale else None
        outcomes.append(
            Outcome(specimen, assess(model, specimen.load(), Scale(known, "request") if known else None))
        )
    return outcomes


def report(outcomes: Sequence[Outcome], protocol: str) -> dict[str, Any]:
    """The figures, and 95% intervals from resampling whole groups."""
    groups = sorted({outcome.specimen.group for outcome in outcomes})
    members = [np.flatnonzero([outcome.specimen.group == group for outcome in outcomes]) for group in groups]
    has_nuclei = all(outcome.specimen.complete for outcome in outcomes)
    cells = [_cell_rows(outcome) for outcome in outcomes] if has_nuclei else []

    def figures(chosen: Sequence[int] | Array) -> Figures:
        images = image_figures([outcomes[index] for index in chosen])
        return images | _cell_figures(np.concatenate([cells[index] for index in chosen])) if cells else images

    random = np.random.default_rng(0)
    draws = [
        figures(np.concatenate([members[index] for index in random.integers(len(groups), size=len(groups))]))
        for _ in range(RESAMPLES)
    ]
    whole = figures(range(len(outcomes)))
    intervals = {
        name: np.percentile([draw[name] for draw in draws if draw[name] is not None], [2.5, 97.5])
        .round(3)
        .tolist()
        for name, value in whole.items()
        if value is not None
    }
    samples = sum(len(outcome.marks) for outcome in outcomes)
    sizes = {"samples": samples, "images": len(outcomes), "groups": len(groups)}
    return {"protocol": protocol, **sizes, **whole, "intervals": intervals}


def image_figures(outcomes: Sequence[Outcome]) -> Figures:
    normal = np.array([set(outcome.marks) == {NORMAL} for outcome in outcomes])
    lesion = np.array([not set(outcome.marks).isdisjoint(LSIL_OR_WORSE) for outcome in outcomes])
    results = [outcome.assessment for outcome in outcomes]
    assessed = np.array([result.status == "assessed" for result in results])
    cleared = np.array([result.suggestion == NORMAL for result in results])
    flagged = np.array([result.suggestion in ABNORMAL for result in results])
    scores = np.array([result.abnormal or 0 for result in results])
    return {
        "accuracy": _share(np.where(normal, cleared, flagged)),
        "images_assessed": _share(assessed),
        "image_auc": _auc(~normal[assessed], scores[assessed]),
        "lesions_called_nilm": _share(cleared[lesion]),
        "lesions_flagged": _share(flagged[lesion]),
        "normal_images_called_nilm": _share(cleared[normal]),
    }


def _cell_rows(outcome: Outcome) -> Array:
    """A row for each mark and each stray detection: its mark, its suggested label, and its score."""
    specimen, cells = outcome.specimen, outcome.assessment.cells
    assert specimen.microns_per_pixel
    found, marked = (np.array([(each.x, each.y) for each in points]) for points in (cells, specimen.marks))
    matches = match(found, marked, MATCH_MICRONS / specimen.microns_per_pixel)
    marks = [*outcome.marks, ""]
    rows = [(marks[index], cell.label, cell.abnormal) for index, cell in zip(matches, cells, strict=True)]
    rows += [(mark, "", 0.0) for index, mark in enumerate(outcome.marks) if index not in matches]
    return np.array(rows, dtype=[("mark", "U12"), ("label", "U12"), ("abnormal", float)])


def _cell_figures(rows: Array) -> Figures:
    marked, found = rows["mark"] != "", rows["label"] != ""
    matched, flagged = marked & found, np.isin(rows["label"], ABNORMAL)
    abnormal, high = np.isin(rows["mark"], ABNORMAL), np.isin(rows["mark"], HIGH_GRADE)
    return {
        "accuracy": _share((flagged == abnormal)[matched]),
        "nuclei_f1": round(float(2 * matched.sum() / (marked.sum() + found.sum())), 4),
        "cell_auc": _auc(abnormal[matched], rows["abnormal"][matched]),
        "abnormal_found_and_flagged": _share(flagged[abnormal]),
        "high_grade_found": _share(found[high]),
        "high_grade_found_and_flagged": _share(flagged[high]),
        "specificity": _share(~flagged[matched & ~abnormal]),
        "exact_label": _share((rows["mark"] == rows["label"])[matched]),
    }


def _share(outcomes: Array) -> float | None:
    return round(float(outcomes.mean()), 4) if len(outcomes) else None


def _auc(positive: Array, scores: Array) -> float | None:
    return round(float(roc_auc_score(positive, scores)), 4) if len(set(positive)) == 2 else None
