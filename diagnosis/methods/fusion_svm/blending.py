"""An SVM on weighted blocks of features. Folds of its own training groups choose the weights and the cost."""

from typing import Self

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from diagnosis.methods.classifiers import Svm
from diagnosis.methods.folds import assign_folds
from diagnosis.methods.parts import Estimator
from diagnosis.model.classifier import EXTREME
from diagnosis.results import Array

# Each block's share of the variance. On few smears colour tells the smear, so it has to earn its place.
RECIPES = {
    "shape and grey texture": {"shape": 1, "regions": 0.8},
    "all, in colour": {"shape": 0.5, "stain": 0.5, "regions": 1, "dinov2": 1, "resnet50": 1, "texture": 0.3},
}
COSTS = (2.0, 8.0)
GAMMA = 0.25  # for features whose variances sum to 1
FOLDS = 5


class Blend(Estimator):
    """Takes the first recipe and cost that come within one standard error of the best."""

    def __init__(self, blocks: dict[str, int], seed: int = 0) -> None:
        self.blocks, self.seed = blocks, seed

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        members = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
        self.standardise_ = StandardScaler().fit(np.asarray(features, np.float32))
        standard, weights = self._standard(features), _balance(labels, members)
        folds = assign_folds(labels, groups, FOLDS, self.seed)
        right: dict[tuple[str, float], Array] = {}
        for name in RECIPES:
            if (emphasis := self._emphasis(name)).any():
                gram = rbf_kernel(standard * emphasis, gamma=GAMMA)
                right |= {(name, cost): _called_right(gram, labels, weights, folds, cost) for cost in COSTS}
        best = max(right.values(), key=np.sum)
        self.recipe_, cost = next(key for key, each in right.items() if _is_chance(best - each, members))
        self.choice_ = f"{self.recipe_}, cost {cost:g}"
        self.svm_ = WideSvm(cost=cost).fit(standard * self._emphasis(self.recipe_), labels, emphasis=weights)
        self.classes_ = self.svm_.classes_
        return self

    def predict_proba(self, features: Array) -> Array:
        return self.svm_.predict_proba(self._standard(features) * self._emphasis(self.recipe_))

    def _standard(self, features: Array) -> Array:
        return self.standardise_.transform(np.asarray(features, np.float32)).clip(-EXTREME, EXTREME)

    def _emphasis(self, recipe: str) -> Array:
        shares = np.array([RECIPES[recipe].get(name, 0) for name in self.blocks])
        widths = list(self.blocks.values())
        return np.repeat(np.sqrt(shares / (shares.sum() or 1) / widths), widths).astype(np.float32)


class WideSvm(Svm):
    def _kernel(self, rows: Array, others: Array) -> Array:
        return rbf_kernel(rows, others, GAMMA)


def _balance(labels: Array, members: Array) -> Array:
    """Every class weighs the same, and within it a group weighs as the root of its cells."""
    kinds = np.unique(labels, return_inverse=True)[1]
    _, strata, sizes = np.unique(kinds * len(kinds) + members, return_inverse=True, return_counts=True)
    weights = sizes[strata] ** -0.5
    weights /= np.bincount(kinds, weights)[kinds]
    return weights / weights.mean()


def _called_right(gram: Array, labels: Array, weights: Array, folds: Array, cost: float) -> Array:
    right = np.zeros(len(labels))
    for test in (folds == fold for fold in np.unique(folds)):
        if len(set(labels[~test])) > 1:
            svm = SVC(kernel="precomputed", C=cost)
            svm.fit(gram[np.ix_(~test, ~test)], labels[~test], weights[~test])
            right[test] = svm.predict(gram[np.ix_(test, ~test)]) == labels[test]
    return right


def _is_chance(gains: Array, members: Array) -> bool:
    """Whether their sum is within its standard error, with groups as the unit."""
    return bool(gains.sum() <= np.linalg.norm(np.bincount(members, gains - gains.mean())))
