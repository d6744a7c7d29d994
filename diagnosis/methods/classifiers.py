"""The classifiers that the papers share. scikit-learn fits them, and plain arrays predict."""

from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics.pairwise import euclidean_distances, pairwise_kernels
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from diagnosis.methods.parts import Estimator
from diagnosis.results import Array

DEGREES = {"linear": 1, "quadratic": 2, "cubic": 3}


class NaiveBayes(Estimator):
    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        fitted = GaussianNB(var_smoothing=1e-6).fit(np.asarray(features, float), labels)
        self.classes_, self.priors_ = fitted.classes_, fitted.class_prior_
        self.means_, self.variances_ = fitted.theta_, fitted.var_ + 1e-12
        return self

    def predict_proba(self, features: Array) -> Array:
        misfit = (features[:, None] - self.means_) ** 2 / self.variances_ + np.log(self.variances_)
        return softmax(np.log(self.priors_) - misfit.sum(axis=2) / 2, axis=1)


class Svm(Estimator):
    """One against one. The kernel is linear, quadratic, cubic or gaussian, scaled to the features' spread."""

    def __init__(self, kernel: str = "gaussian", cost: float = 1.0) -> None:
        self.kernel, self.cost = kernel, cost

    def fit(
        self, features: Array, labels: Array, groups: Array | None = None, emphasis: Array | None = None
    ) -> Self:
        features = np.asarray(features, float)
        self.classes_, kinds = np.unique(labels, return_inverse=True)
        self.gamma_ = 1 / max(features.var(axis=0).sum(), 1e-12)
        gram, pairs = self._kernel(features, features), list(combinations(range(len(self.classes_)), 2))
        weights, self.intercepts_ = np.zeros((len(features), len(pairs))), np.zeros(len(pairs))
        for index, (first, second) in enumerate(pairs):
            rows = np.flatnonzero((kinds == first) | (kinds == second))
            svm = SVC(kernel="precomputed", C=self.cost)
            svm.fit(
                gram[np.ix_(rows, rows)], kinds[rows] == first, None if emphasis is None else emphasis[rows]
            )
            weights[rows[svm.support_], index], self.intercepts_[index] = svm.dual_coef_[0], svm.intercept_[0]
        used = weights.any(axis=1) | (not pairs)
        self.support_, self.weights_ = features[used].astype(np.float32), weights[used]
        return self

    def predict_proba(self, features: Array) -> Array:
        """The pairs' chances, coupled as by Price and others (1994). They are not calibrated."""
        margins = self._kernel(np.asarray(features, float), self.support_) @ self.weights_ + self.intercepts_
        count = len(self.classes_)
        first, second = np.triu_indices(count, 1)
        wins = np.ones((len(features), count, count))
        wins[:, first, second], wins[:, second, first] = expit(2 * margins), expit(-2 * margins)
        scores = 1 / ((1 / np.maximum(wins, 1e-12)).sum(axis=2) - (count - 1))
        return scores / scores.sum(axis=1, keepdims=True)

    def _kernel(self, rows: Array, others: Array) -> Array:
        if self.kernel == "gaussian":
            return pairwise_kernels(rows, others, "rbf", gamma=self.gamma_)
        return (self.gamma_ * rows @ others.T + 1) ** DEGREES[self.kernel]


class Forest(Estimator):
    """A random forest or, if `completely_random`, one that splits by random cuts of random features."""

    def __init__(self, trees: int = 100, completely_random: bool = False, seed: int = 0) -> None:
        self.trees, self.completely_random, self.seed = trees, completely_random, seed

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        self.classes_, kinds = np.unique(labels, return_inverse=True)
        forest = (
            ExtraTreesClassifier(self.trees, max_features=1, random_state=self.seed)
            if self.completely_random
            else RandomForestClassifier(self.trees, random_state=self.seed)
        )
        trees = [each.tree_ for each in forest.fit(np.asfortranarray(features, np.float32), kinds)]
        sizes = [tree.node_count for tree in trees]
        self.roots_ = np.cumsum([0, *sizes[:-1]])
        self.feature_ = np.concatenate([tree.feature for tree in trees]).astype(np.int32)
        self.threshold_ = np.concatenate([tree.threshold for tree in trees])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        self.children_ = (children + np.repeat(self.roots_, sizes)[:, None]).astype(np.int32)
        # A leaf has a negative feature, and in place of children its row in the table of distinct votes.
        leaves = self.feature_ < 0
        votes = np.vstack([tree.value[:, 0] for tree in trees])[leaves].astype(np.float32)
        keys = votes.view(f"V{votes[0].nbytes}")[:, 0]
        _, distinct, self.children_[leaves, 0] = np.unique(keys, return_index=True, return_inverse=True)
        self.votes_ = votes[distinct]
        return self

    def predict_proba(self, features: Array) -> Array:
        features = np.asarray(features, np.float32)
        nodes = np.tile(self.roots_, len(features))
        moving = np.flatnonzero(self.feature_[nodes] >= 0)
        while len(moving):
            at = nodes[moving]
            goes_right = features[moving // self.trees, self.feature_[at]] > self.threshold_[at]
            nodes[moving] = at = self.children_[at, goes_right.view(np.uint8)]
            moving = moving[self.feature_[at] >= 0]
        return self.votes_[self.children_[nodes, 0].reshape(-1, self.trees)].mean(axis=1, dtype=float)


class FuzzyKnn(Estimator):
    """Keller's fuzzy k-NN: neighbours lend their classes by distance ** (-2 / (fuzziness - 1))."""

    def __init__(self, neighbours: int = 4, fuzziness: float = 2.0) -> None:
        self.neighbours, self.fuzziness = neighbours, fuzziness

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        self.classes_, self.kinds_ = np.unique(labels, return_inverse=True)
        self.points_ = np.asarray(features, np.float32)
        return self

    def predict_proba(self, features: Array) -> Array:
        squared = euclidean_distances(np.asarray(features, float), self.points_, squared=True)
        return self.memberships(squared, self.kinds_, len(self.classes_))

    def memberships(self, squared: Array, kinds: Array, classes: int) -> Array:
        """From squared distances to cells of known kinds, which it overwrites."""
        rows, scores = np.arange(len(squared)), np.zeros((len(squared), classes))
        # For so few neighbours, striking out the nearest in turn is several times faster than a partition.
        for _ in range(min(self.neighbours, squared.shape[1])):
            nearest = squared.argmin(axis=1)
            distance = np.maximum(squared[rows, nearest], 1e-12, dtype=float)
            scores[rows, kinds[nearest]] += distance ** (-1 / (self.fuzziness - 1))
            squared[rows, nearest] = np.inf
        return scores / scores.sum(axis=1, keepdims=True)
