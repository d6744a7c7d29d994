"""What a lab's case results have taught a model: a linear shift of each cell's log odds of being abnormal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from diagnosis.labels import BETHESDA, IS_HIGH_GRADE
from diagnosis.model.classifier import standardised
from diagnosis.results import Array

TINY = 1e-6


@dataclass(frozen=True)
class Correction:
    mean: Array
    deviation: Array
    weights: Array  # The last one is the intercept.
    # With no high-grade case to learn from, nothing shows how far such a cell may safely be lowered.
    spares_high_grade: Array
    familiar: Array  # Some of the lab's cells in the classifier's basis, so that their like are not novel.

    def inputs(self, features: Array) -> Array:
        rows = standardised(features, self.mean, self.deviation)
        return np.column_stack([rows, np.ones(len(rows), rows.dtype)])

    def apply(self, features: Array, scores: Array, abnormal: Array) -> tuple[Array, Array]:
        shift = self.inputs(features) @ self.weights
        if self.spares_high_grade:
            likely_high = scores[:, 1 : len(BETHESDA)] @ IS_HIGH_GRADE > abnormal / 2
            shift = np.where(likely_high, np.maximum(shift, 0), shift)
        return rescaled(scores, expit(log_odds(abnormal) + shift))


def log_odds(chances: Array) -> Array:
    return logit(np.clip(chances, TINY, 1 - TINY))


def rescaled(scores: Array, new: Array) -> tuple[Array, Array]:
    """The same shares among the grades, and the same for a lab's own labels, at a new chance of abnormal."""
    scores, grades = scores.copy(), slice(1, len(BETHESDA))
    bethesda = scores[:, : len(BETHESDA)].sum(axis=1)
    shares = scores[:, grades] + TINY**2
    scores[:, grades] = (bethesda * new / shares.sum(axis=1))[:, None] * shares
    scores[:, 0] = bethesda * (1 - new)
    return scores, new
