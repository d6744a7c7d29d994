"""Cross-validation that keeps each patient or slide on one side."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from diagnosis.methods.parts import Estimator
from diagnosis.results import Array


def assign_folds(labels: Array, groups: Array | None, count: int, seed: int) -> Array:
    """Each row's fold. There are fewer folds than `count` if the groups or the rows are too few."""
    if groups is None or len(set(groups)) < 2:
        groups = np.arange(len(labels))
    count = min(count, len(set(groups)), np.unique_counts(labels).counts.max())
    folds = np.zeros(len(labels), int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A rare class may miss some folds.
        splitter = StratifiedGroupKFold(max(count, 2), shuffle=True, random_state=seed)
        for fold, (_, test) in enumerate(splitter.split(labels, labels, groups) if count > 1 else ()):
            folds[test] = fold
    return folds


def scores_for(estimator: Estimator, features: Array, classes: Array) -> Array:
    """Scores in the columns of sorted `classes`, of which the estimator may have seen only some."""
    scores = np.zeros((len(features), len(classes)))
    scores[:, np.searchsorted(classes, estimator.classes_)] = estimator.predict_proba(features)
    return scores
