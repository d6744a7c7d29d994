"""Steps before a classifier, and the splits that an estimator makes of its own training cells."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import clone

from diagnosis.methods.parts import Estimator, Step
from diagnosis.results import Array


class Standardise(Step):
    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        self.mean_, deviation = features.mean(axis=0), features.std(axis=0)
        self.deviation_ = np.where(deviation > 1e-6, deviation, 1)
        return self

    def transform(self, features: Array) -> Array:
        return (features - self.mean_) / self.deviation_


class Chain(Estimator):
    def __init__(self, steps: Sequence[Step], last: Estimator) -> None:
        self.steps, self.last = steps, last

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        features = np.asarray(features, np.float32)
        self.steps_ = [clone(step) for step in self.steps]
        for step in self.steps_:
            features = step.fit(features, labels, groups).transform(features)
        self.last_ = clone(self.last).fit(features, labels, groups)
        self.classes_ = self.last_.classes_
        return self

    def predict_proba(self, features: Array) -> Array:
        features = np.asarray(features, np.float32)
        for step in self.steps_:
            features = step.transform(features)
        return self.last_.predict_proba(features)


def deal_folds(labels: Array, groups: Array | None, count: int, seed: int) -> Array:
    """Each row's fold. Groups stay whole, and each goes where its classes are scarcest."""
    if groups is None or (count > 1 and len(set(groups)) < 2):
        groups = np.arange(len(labels))
    kinds, members = (np.unique(column, return_inverse=True)[1] for column in (labels, groups))
    shares = np.zeros((members.max() + 1, kinds.max() + 1))
    np.add.at(shares, (members, kinds), 1 / np.bincount(kinds)[kinds])
    order = np.random.default_rng(seed).permutation(len(shares))
    held, fold_of = np.zeros((min(count, len(shares)), shares.shape[1])), np.empty(len(shares), int)
    for group in order[np.argsort(-shares[order].max(axis=1), kind="stable")]:
        fold_of[group] = (held @ shares[group] + 1e-9 * held.sum(axis=1)).argmin()
        held[fold_of[group]] += shares[group]
    return fold_of[members]


def scores_for(estimator: Estimator, features: Array, classes: Array) -> Array:
    """Scores in the columns of sorted `classes`, of which the estimator may have seen only some."""
    scores = np.zeros((len(features), len(classes)))
    scores[:, np.searchsorted(classes, estimator.classes_)] = estimator.predict_proba(features)
    return scores
