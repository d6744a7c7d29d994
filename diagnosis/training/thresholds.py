"""Chooses a model's thresholds, on fields that its networks and SVMs never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from diagnosis.cells.detection import detect_cells, feature_rows
from diagnosis.cells.features import Projection
from diagnosis.cells.matching import MATCH_MICRONS, match
from diagnosis.decision.suggestion import cell_evidence, image_evidence
from diagnosis.imaging.preparation import WORKING_SCALE
from diagnosis.labels import LSIL_OR_WORSE, NORMAL
from diagnosis.model import novelty
from diagnosis.model.fitting import platt
from diagnosis.model.folder import Model, Thresholds
from diagnosis.networks.runtime import Networks
from diagnosis.results import Array
from diagnosis.training.scenes import Scene

# Each threshold is as sensitive as it can be within one of these limits.
F1_SACRIFICE = 0.005
CELL_SPECIFICITY, DOUBT_SPECIFICITY = 0.88, 0.85
# An image is called normal only if it scores below all but this share of the abnormal ones.
MISSED_SHARE = 0.025
IMAGE_MARGIN = 2.0  # log odds, for smears less like the training data
LEAST_CELL_PROBABILITY = 0.4

UNSET = Thresholds(cell=0, flag=0, doubt=0, novelty=1, image_slope=1, image_intercept=0, image=0, crop=0)


@dataclass(frozen=True)
class CalibrationField:
    marks: list[str]
    points: Array
    marked: Array
    cell_probability: Array
    keep_probability: Array
    features: Array

    def labels(self, least: float) -> Array:
        """The mark of each candidate whose `keep_probability` is at least this, or an empty string."""
        matches = match(
            self.points[self.keep_probability >= least], self.marked, MATCH_MICRONS / WORKING_SCALE
        )
        return np.array([*self.marks, ""])[matches]


def calibration_field(networks: Networks, projection: Projection, scene: Scene) -> CalibrationField:
    working, marked = scene.at_working_scale()
    found = detect_cells(networks, projection, working, LEAST_CELL_PROBABILITY)
    points = np.array([cell.point for cell in found]).reshape(-1, 2)
    cell_probability = np.array([cell.cell_probability for cell in found])
    keep_probability = np.array([cell.keep_probability for cell in found])
    return CalibrationField(
        scene.labels, points, marked, cell_probability, keep_probability, feature_rows(found)
    )


def choose_thresholds(model: Model, fields: Sequence[CalibrationField]) -> Thresholds:
    cell = _cell_threshold(fields)
    normal_cells, images = [], []
    for field in fields:
        kept, labels = field.keep_probability >= cell, field.labels(cell)
        predictions = model.predict(field.features[kept])
        normal_cells += predictions.abnormal[labels == NORMAL].tolist()
        evidence = cell_evidence(predictions, field.cell_probability[kept])
        # All-normal fields are scarce, so every other field also serves as one, by its normal marks alone.
        innocent = (labels == NORMAL) | (set(field.marks) == {NORMAL})
        if innocent.any():
            images.append((image_evidence(evidence[innocent]), False))
        if kept.any() and set(field.marks) != {NORMAL}:
            images.append((image_evidence(evidence), True))
    if not normal_cells or len({positive for _, positive in images}) < 2:
        raise ValueError(
            "The detector finds too few cells to set thresholds. Train with more effort or data."
        )
    values, positive = map(np.array, zip(*images, strict=True))
    slope, intercept = platt(values, positive, prevalence=0.5)
    held_out = model.memory[model.memory.held_out]
    lesions = model.predict(held_out[np.isin(held_out.labels, LSIL_OR_WORSE)].features).abnormal
    doubt = float(np.quantile(normal_cells, DOUBT_SPECIFICITY))
    return replace(
        model.thresholds,
        cell=cell,
        flag=float(np.quantile(normal_cells, CELL_SPECIFICITY)),
        doubt=doubt,
        crop=min(doubt / 2, float(np.quantile(lesions, MISSED_SHARE))),
        novelty=novelty.limit(model.classifier.basis(held_out.features), model.training_points),
        image_slope=slope,
        image_intercept=intercept,
        image=float(expit(slope * (np.quantile(values[positive], MISSED_SHARE) - IMAGE_MARGIN) + intercept)),
    )


def _cell_threshold(fields: Sequence[CalibrationField]) -> float:
    choices = np.arange(LEAST_CELL_PROBABILITY, 0.95, 0.025)
    scores = []
    for least in choices:
        labels = np.concatenate([field.labels(least) for field in fields])
        scores.append(
            2 * np.count_nonzero(labels) / (len(labels) + sum(len(field.marks) for field in fields))
        )
    return round(float(choices[np.argmax(np.array(scores) >= max(scores) - F1_SACRIFICE)]), 3)
