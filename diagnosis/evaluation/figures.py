"""Scores a model's results against a set's marks, through the same path as an upload."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from diagnosis.cells.matching import MATCH_MICRONS, match, points_of
from diagnosis.datasets import Specimen
from diagnosis.evaluation.metrics import Bootstrap, with_intervals
from diagnosis.labels import ABNORMAL, HIGH_GRADE, LSIL_OR_WORSE, NORMAL
from diagnosis.results import Array, Assessment


@dataclass(frozen=True)
class Outcome:
    specimen: Specimen
    assessment: Assessment

    @property
    def marks(self) -> list[str]:
        return [mark.label for mark in self.specimen.marks]


def report(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    groups = [outcome.specimen.group for outcome in outcomes]
    figures = _image_figures(outcomes, bootstrap := Bootstrap.of(groups))
    if all(outcome.specimen.complete for outcome in outcomes):
        figures |= _cell_figures(outcomes, bootstrap)
    samples = sum(len(outcome.marks) for outcome in outcomes)
    return {
        "samples": samples,
        "images": len(outcomes),
        "groups": len(set(groups)),
        **with_intervals(figures),
    }


def _image_figures(outcomes: Sequence[Outcome], bootstrap: Bootstrap) -> dict[str, Array]:
    normal = np.array([set(outcome.marks) == {NORMAL} for outcome in outcomes])
    lesion = np.array([not set(outcome.marks).isdisjoint(LSIL_OR_WORSE) for outcome in outcomes])
    results, every = [outcome.assessment for outcome in outcomes], np.ones(len(outcomes), bool)
    assessed = np.array([result.status == "assessed" for result in results])
    cleared = np.array([result.suggestion == NORMAL for result in results])
    flagged = np.array([result.suggestion in ABNORMAL for result in results])
    scores = np.array([result.abnormal or 0 for result in results])
    high = np.array([result.suggestion in HIGH_GRADE for result in results])
    return {
        "accuracy": bootstrap.share(np.where(normal, cleared, flagged), every),
        "images_assessed": bootstrap.share(assessed, every),
        "image_auc": bootstrap.auc(~normal & assessed, normal & assessed, scores),
        "lesions_called_nilm": bootstrap.share(cleared, lesion),
        "lesions_flagged": bootstrap.share(flagged, lesion),
        "normal_images_called_nilm": bootstrap.share(cleared, normal),
        "normal_images_flagged": bootstrap.share(flagged, normal),
        "normal_images_called_high": bootstrap.share(high, normal),
    }


def _cell_rows(outcome: Outcome) -> list[tuple[str, str, float]]:
    """A row for each mark and each stray detection: its mark, its suggested label, and its score."""
    specimen, cells, marks = outcome.specimen, outcome.assessment.cells, [*outcome.marks, ""]
    assert specimen.microns_per_pixel
    matches = match(points_of(cells), points_of(specimen.marks), MATCH_MICRONS / specimen.microns_per_pixel)
    rows = [(marks[index], cell.label, cell.abnormal) for index, cell in zip(matches, cells, strict=True)]
    return rows + [(mark, "", 0.0) for index, mark in enumerate(outcome.marks) if index not in matches]


def _cell_figures(outcomes: Sequence[Outcome], of_images: Bootstrap) -> dict[str, Array]:
    rows = [(image, *row) for image, outcome in enumerate(outcomes) for row in _cell_rows(outcome)]
    images, marks, labels, scores = map(np.array, zip(*rows, strict=True))
    bootstrap, marked, found = of_images.rows(images), marks != "", labels != ""
    matched, flagged = marked & found, np.isin(labels, ABNORMAL)
    abnormal, high = np.isin(marks, ABNORMAL), np.isin(marks, HIGH_GRADE)
    return {
        "accuracy": bootstrap.share(flagged == abnormal, matched),
        "nuclei_f1": 2 * bootstrap.total(matched) / (bootstrap.total(marked) + bootstrap.total(found)),
        "cell_auc": bootstrap.auc(abnormal & matched, ~abnormal & matched, scores),
        "abnormal_found_and_flagged": bootstrap.share(flagged, abnormal),
        "high_grade_found": bootstrap.share(found, high),
        "high_grade_found_and_flagged": bootstrap.share(flagged, high),
        "specificity": bootstrap.share(~flagged, matched & ~abnormal),
        "exact_label": bootstrap.share(marks == labels, matched),
    }
