"""Which samples each stage learns from, and which are scored: under our protocol, and under each paper's."""

from dataclasses import dataclass

import numpy as np

from diagnosis.evaluation.samples import Samples
from diagnosis.methods.folds import assign_folds
from diagnosis.results import Array

FOLDS = 5
PAPERS = {
    "fusion-svm-paper": "the networks are tuned on a random 70% and PCA is fitted on all; then only the "
    "SVM is cross-validated, in random folds",
    "deep-mlp": "the networks are tuned on 100 random images; then the classifier is cross-validated on all, "
    "in random folds",
    "cascade-forest": "it is fitted on a random 80% and scored on all, those included",
    "q-fuzzy": "features are chosen on all cells, from the supplied masks where there are any; then the "
    "classifier is cross-validated, in random folds",
}


@dataclass(frozen=True)
class Split:
    tune: Array  # the rows that networks learn from
    select: Array  # that scaling, PCA and selection learn from
    train: Array  # that the classifier learns from
    test: Array


def grouped_splits(samples: Samples, folds: int, seed: int) -> list[Split]:
    if (groups := len(set(samples.groups))) < folds:
        raise ValueError(f"{folds} folds need {folds} patients or slides, and the data set has {groups}.")
    return [Split(train, train, train, test) for train, test in _folds(samples, samples.groups, folds, seed)]


def paper_splits(method: str, samples: Samples, folds: int, seed: int) -> list[Split]:
    everything, pairs = np.arange(len(samples.labels)), _folds(samples, None, folds, seed)
    if method == "cascade-forest":
        train, _ = _folds(samples, None, 5, seed)[0]
        return [Split(train, train, train, everything)]
    count = 100 if method == "deep-mlp" else round(0.7 * len(everything))
    tune = np.sort(np.random.default_rng(seed).permutation(everything)[:count])
    return [Split(tune, everything, train, test) for train, test in pairs]


def _folds(samples: Samples, groups: Array | None, count: int, seed: int) -> list[tuple[Array, Array]]:
    dealt = assign_folds(samples.labels, groups, count, seed)
    pairs = [(np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in np.unique(dealt)]
    if any(len(set(samples.labels[train])) < 2 for train, _ in pairs):
        raise ValueError("One fold would be fitted on a single class. Each class needs two patients or more.")
    return pairs
