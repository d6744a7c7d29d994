"""From a method's estimator to the calibrated scores that a model serves."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.base import clone

from diagnosis.labels import ABNORMAL, HIGH_GRADE, NORMAL, UNGRADED, likeliest_grades
from diagnosis.methods.folds import scores_for
from diagnosis.methods.parts import Estimator, Part
from diagnosis.model.classifier import GRADES
from diagnosis.model.examples import Examples
from diagnosis.model.fitting import OWN_LABEL_PREVALENCE, PREVALENCE, platt
from diagnosis.progress import Progress
from diagnosis.results import Array

SMOOTHING = 0.01  # neighbours and trees often vote all one way, which is no certainty
ENOUGH_CELLS, ENOUGH_PATIENTS = 20, 2
# A high grade counts as learnt once this share of at least this many is flagged in unseen patients.
LEAST_FLAGGED, LEAST_TRIED = 0.9, 10


def is_enough(examples: Examples, labels: Sequence[str]) -> bool:
    groups = examples.groups[np.isin(examples.labels, labels)]
    return len(groups) >= ENOUGH_CELLS and len(set(groups)) >= ENOUGH_PATIENTS


class Scorer(Part):
    """Calibrated to the default classifier's share of abnormal cells, so that its thresholds still hold."""

    def __init__(self, estimator: Estimator, own_labels: tuple[str, ...]) -> None:
        self.estimator, self.own_labels = estimator, own_labels

    def fit(self, examples: Examples, folds: Array, weights: Array, flag: float, progress: Progress) -> Self:
        """`folds` has one for each example that is held out, which the extractor never saw."""
        self.labels_ = np.unique([NORMAL, *ABNORMAL, *self.own_labels])
        tried, count = np.flatnonzero(examples.held_out), len(set(folds))
        unseen = np.empty((len(tried), len(self.labels_)))
        for done, fold in enumerate(np.unique(folds)):
            progress("Calibrating on unseen patients", done / (count + 1))
            test = tried[folds == fold]
            estimator = self._fitted(examples[np.setdiff1d(np.arange(len(examples)), test)])
            unseen[folds == fold] = scores_for(estimator, examples.features[test], self.labels_)
        progress("Fitting the classifier", count / (count + 1))
        self.estimator_ = self._fitted(examples)

        labels, weights, odds = examples.labels[tried], weights[tried], self._odds(unseen)
        graded = np.isin(labels, (NORMAL, *ABNORMAL))
        curves = [_curve(odds[graded, 0], labels[graded] != NORMAL, PREVALENCE, weights[graded])]
        for column, label in enumerate(self.own_labels, 1):
            curves.append(_curve(odds[:, column], labels == label, OWN_LABEL_PREVALENCE, weights))
        self.slopes_, self.intercepts_ = np.array(curves).T
        flagged = expit(odds[:, 0] * self.slopes_[0] + self.intercepts_[0]) >= flag
        self.unlearnt_ = [
            grade
            for grade in GRADES
            if not is_enough(examples, [grade]) or (grade in HIGH_GRADE and _misses(flagged[labels == grade]))
        ]
        return self

    def scores(self, features: Array, default: Array, default_abnormal: Array) -> tuple[Array, Array]:
        """As `Classifier.scores`, whose answers stand wherever this method knows too little."""
        votes = scores_for(self.estimator_, features.astype(np.float32), self.labels_)
        odds = self._odds(votes) * self.slopes_ + self.intercepts_
        default_grades = _shares(default[:, 1 : 1 + len(GRADES)])
        unsaid = votes[:, self.labels_ == UNGRADED] + SMOOTHING
        grades = _shares(votes[:, np.searchsorted(self.labels_, GRADES)] + unsaid * default_grades)
        abnormal = expit(odds[:, 0])

        backed = np.isin(np.array(GRADES)[likeliest_grades(default_grades)], self.unlearnt_)
        backed |= "HSIL" in self.unlearnt_
        abnormal = np.where(backed, np.maximum(abnormal, default_abnormal), abnormal)
        grades[backed] = default_grades[backed]

        bethesda = np.column_stack([1 - abnormal, abnormal[:, None] * grades])
        own = softmax(np.column_stack([np.zeros(len(odds)), odds[:, 1:]]), axis=1)
        return np.hstack([bethesda * own[:, :1], own[:, 1:]]), abnormal

    def _fitted(self, examples: Examples) -> Estimator:
        return clone(self.estimator).fit(examples.features, examples.labels, examples.groups)

    def _odds(self, votes: Array) -> Array:
        """Abnormal against normal, and then each of a lab's own labels against the rest."""
        sick, normal = (votes[:, np.isin(self.labels_, each)].sum(axis=1) for each in (ABNORMAL, NORMAL))
        own = votes[:, np.searchsorted(self.labels_, self.own_labels)]
        return np.column_stack(
            [np.log((sick + SMOOTHING) / (normal + SMOOTHING)), logit(own.clip(SMOOTHING, 1 - SMOOTHING))]
        )


def _curve(odds: Array, positive: Array, prevalence: float, weights: Array) -> tuple[float, float]:
    if positive.all() or not positive.any():
        return 1.0, 0.0
    yes, no = (np.average(odds[side], weights=weights[side]) for side in (positive, ~positive))
    if yes <= no:  # no better than chance on unseen patients, so it clears nobody
        return 0.0, float(logit(prevalence))
    return platt(odds, positive, prevalence, weights)


def _misses(flagged: Array) -> bool:
    return len(flagged) < LEAST_TRIED or bool(flagged.mean() < LEAST_FLAGGED)


def _shares(scores: Array) -> Array:
    scores = scores + 1e-30
    return scores / scores.sum(axis=1, keepdims=True)
