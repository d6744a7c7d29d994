"""Zhou and Feng's cascade: each level reads the features and the class vectors of the level before."""

from typing import Self

import numpy as np

from diagnosis.methods.classifiers import Forest
from diagnosis.methods.folds import assign_folds, scores_for
from diagnosis.methods.parts import Estimator
from diagnosis.results import Array

COMPLETELY_RANDOM = (False, False, True, True)  # a level's four forests
FOLDS = 3


class Cascade(Estimator):
    """A forest is grown for each fold, so a cell's class vector comes from trees that never saw it."""

    def __init__(self, trees: int = 50, most_levels: int = 8, seed: int = 0) -> None:
        self.trees, self.most_levels, self.seed = trees, most_levels, seed

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        self.classes_ = np.unique(labels)
        self.levels_: list[list[list[Forest]]] = []
        self.accuracies_: list[float] = []  # the last may be of a level that was tried and dropped
        folds, inputs = assign_folds(labels, groups, FOLDS, self.seed), features
        random = np.random.default_rng(self.seed)
        while len(self.levels_) < self.most_levels:
            level: list[list[Forest]] = [[] for _ in COMPLETELY_RANDOM]
            vectors = np.empty((len(labels), len(level), len(self.classes_)))
            for test in (folds == fold for fold in np.unique(folds)):
                seen, unseen = inputs[~test], inputs[test]
                for index, completely in enumerate(COMPLETELY_RANDOM):
                    forest = Forest(self.trees, completely, int(random.integers(2**31))).fit(
                        seen, labels[~test]
                    )
                    level[index].append(forest)
                    vectors[test, index] = scores_for(forest, unseen, self.classes_)
            accuracy = float(np.mean(self.classes_[vectors.mean(axis=1).argmax(axis=1)] == labels))
            self.accuracies_.append(accuracy)
            if self.levels_ and accuracy <= self.accuracies_[-2]:
                break
            self.levels_.append(level)
            inputs = _joined(features, vectors)
        return self

    def predict_proba(self, features: Array) -> Array:
        inputs = features
        for level in self.levels_:
            scores = [[scores_for(forest, inputs, self.classes_) for forest in folds] for folds in level]
            vectors = np.mean(scores, axis=1).swapaxes(0, 1)
            inputs = _joined(features, vectors)
        return vectors.mean(axis=1)


def _joined(features: Array, vectors: Array) -> Array:
    return np.hstack([features, *vectors.swapaxes(0, 1)], dtype=np.float32)
