"""Chooses a model's thresholds, on fields that its networks and SVMs never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from diagnosis.cases.thresholds import calibration, fit_rule
from diagnosis.cells.detection import detect_cells, feature_rows
from diagnosis.cells.features import Projection
from diagnosis.cells.matching import MATCH_MICRONS, match
from diagnosis.decision.bags import bag_of, merged, score
from diagnosis.imaging.preparation import WORKING_SCALE
from diagnosis.labels import HIGH_GRADE, LSIL_OR_WORSE, NORMAL
from diagnosis.model import novelty
from diagnosis.model.correction import log_odds
from diagnosis.model.folder import Model, Thresholds
from diagnosis.model.rule import Rule
from diagnosis.networks.runtime import Networks
from diagnosis.results import Array, Bag, Evidence
from diagnosis.training.scenes import Scene

# Each threshold is as sensitive as it can be within one of these limits.
F1_SACRIFICE = 0.015
CELL_SPECIFICITY, DOUBT_SPECIFICITY = 0.88, 0.85
LEAST_CELL_PROBABILITY, USUAL_CELL_PROBABILITY = 0.4, 0.8
MISS_RATE = 0.025
# Log odds off each threshold, for smears that are less like the training data. They were chosen on one.
CLEAR_MARGIN, FLAG_MARGIN = 1.25, 0.75
CASE_SIZES = (4, 16, 64)  # The sets have no cases, so these many normal fields stand for one.
LESION_SIZES, FOUND_CELL = (1, 3, 10), 0.97  # Its cells, and the usual cell probability of one in a field.
TOO_FEW = "The detector finds too few cells to set thresholds. Train with more effort or data."

UNSET = Thresholds(cell=0, flag=0, doubt=0, novelty=1)
STARTING_RULE = Rule(
    tops=(1, 5, 20),
    weights=(0.25, 0.2, 0.1, 0.45, 0.8),
    clear=0.0,
    flag=0.0,
    high_grade_cost=2.0,
    detector_bias=3.0,
    sure=0.69,  # An even chance, for a high-grade cell.
    flagged_share=0.5,
    well_supported=0.6,
    clearly_supported=0.8,
    unfamiliar_share=0.5,
    faintly_supported=0.25,
)


@dataclass(frozen=True)
class CalibrationField:
    marks: list[str]
    points: Array
    marked: Array
    cell_probability: Array
    keep_probability: Array
    features: Array
    complete: bool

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
        scene.labels,
        points,
        marked,
        cell_probability,
        keep_probability,
        feature_rows(found),
        scene.specimen.complete,
    )


def choose_thresholds(model: Model, fields: Sequence[CalibrationField]) -> Thresholds:
    complete = [field for field in fields if field.complete]
    cell = _cell_threshold(complete) if complete else USUAL_CELL_PROBABILITY
    normal_cells = [
        value
        for field in complete or fields
        for value in model.scores(field.features[field.keep_probability >= cell])[1][
            field.labels(cell) == NORMAL
        ]
    ]
    if not normal_cells:
        raise ValueError(TOO_FEW)
    held_out = model.memory[model.memory.held_out]
    return Thresholds(
        cell=cell,
        flag=float(np.quantile(normal_cells, CELL_SPECIFICITY)),
        doubt=float(np.quantile(normal_cells, DOUBT_SPECIFICITY)),
        novelty=novelty.limit(model.classifier.basis(held_out.features), model.training_points),
    )


def choose_rule(model: Model, fields: Sequence[CalibrationField]) -> Rule:
    def bag(features: Array, cell_probability: Array) -> Bag:
        return bag_of(model.predict(features), cell_probability, STARTING_RULE)

    normal, abnormal = [], []
    for field in fields:
        kept = np.flatnonzero(field.keep_probability >= model.thresholds.cell)
        # All-normal fields are scarce, so every other field also serves as one, by its normal marks alone.
        innocent = kept[(field.labels(model.thresholds.cell) == NORMAL) | (set(field.marks) == {NORMAL})]
        if len(innocent):
            normal.append(bag(field.features[innocent], field.cell_probability[innocent]))
        if len(kept) and set(field.marks) != {NORMAL}:
            abnormal.append([bag(field.features[kept], field.cell_probability[kept])])
    if not (normal and abnormal):
        raise ValueError(TOO_FEW)
    chance, held_out = np.random.default_rng(0), model.memory[model.memory.held_out]
    # No field with a high-grade cell can be spared from training, so held-out crops are put into normal ones.
    if len(high := held_out[np.isin(held_out.labels, HIGH_GRADE)].features):
        for host in normal:
            lesion = chance.choice(high, chance.choice(LESION_SIZES))
            abnormal.append([merged([host, bag(lesion, np.full(len(lesion), FOUND_CELL))], STARTING_RULE)])
    draws = [chance.integers(len(normal), size=size) for size in CASE_SIZES for _ in normal]
    cases = [[each] for each in normal] + [[normal[index] for index in draw] for draw in draws]
    rows = calibration(cases, abnormal, STARTING_RULE)
    rule = fit_rule(rows, STARTING_RULE, MISS_RATE)

    crops = [bag(row[None], np.ones(1)) for row in held_out[np.isin(held_out.labels, LSIL_OR_WORSE)].features]
    lone_cells = np.quantile([score(crop.all, crop.normal, rule) for crop in crops], MISS_RATE)
    # Until a lab has its own thresholds, one flagged cell alone is enough to flag its picture.
    least = float(log_odds(np.array(model.thresholds.flag)))
    flag = min(rule.flag, score(Evidence([least], np.exp(least)), 0, rule))
    clear = min(rule.clear, float(lone_cells), flag)
    return replace(rule, clear=round(clear - CLEAR_MARGIN, 4), flag=round(flag - FLAG_MARGIN, 4))


def _cell_threshold(fields: Sequence[CalibrationField]) -> float:
    choices = np.arange(LEAST_CELL_PROBABILITY, 0.95, 0.025)
    scores = []
    for least in choices:
        labels = np.concatenate([field.labels(least) for field in fields])
        scores.append(
            2 * np.count_nonzero(labels) / (len(labels) + sum(len(field.marks) for field in fields))
        )
    return round(float(choices[np.argmax(np.array(scores) >= max(scores) - F1_SACRIFICE)]), 3)
