"""`deep-mlp`'s perceptron, and the classifiers that only its paper compares with it."""

import warnings
from typing import Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from diagnosis.methods.classifiers import FuzzyKnn
from diagnosis.methods.parts import Estimator
from diagnosis.results import Array

BATCH = 64
UPDATES = 400
WIDE = 100  # hidden neurons; a narrower layer learns more slowly, and its updates cost next to nothing


def hidden_neurons(rule: str, features: int, classes: int) -> int:
    """By one of the paper's four rules, or as a number."""
    sizes = {
        "classes": classes,
        "features": features,
        "sum": features + classes,
        "mean": (features + classes) // 2,
    }
    return sizes[rule] if rule in sizes else int(rule)


class Perceptron(Estimator):
    """One hidden layer of logistic neurons."""

    def __init__(self, rule: str = "mean", updates: int = UPDATES, seed: int = 0) -> None:
        self.rule, self.updates, self.seed = rule, updates, seed

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        self.classes_ = np.unique(labels)
        hidden, batch = (
            hidden_neurons(self.rule, features.shape[1], len(self.classes_)),
            min(BATCH, len(labels)),
        )
        network = MLPClassifier(
            (hidden,),
            "logistic",
            alpha=1e-2,
            batch_size=batch,
            learning_rate_init=1e-3 if hidden > WIDE else 5e-3,
            max_iter=-(-self.updates * (1 if hidden > WIDE else 4) * batch // len(labels)),
            random_state=self.seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the schedule is fixed
            network.fit(np.asarray(features, np.float32), labels)
        self.weights_, self.biases_ = network.coefs_, network.intercepts_
        return self

    def predict_proba(self, features: Array) -> Array:
        hidden = expit(features @ self.weights_[0] + self.biases_[0])
        logits = (hidden @ self.weights_[1] + self.biases_[1]).astype(float)
        if len(self.classes_) == 2:  # scikit-learn gives only the second class an output
            logits = np.column_stack([np.zeros(len(logits)), logits])
        return softmax(logits, axis=1)


class Neighbours(FuzzyKnn):
    """Plain k-NN. A tie goes to the class of the nearer neighbours."""

    def __init__(self, count: int = 5) -> None:
        self.count = count

    def predict_proba(self, features: Array) -> Array:
        nearest = euclidean_distances(features, self.points_).argsort(axis=1)[:, : self.count]
        weights = 1 + 1e-6 / 2 ** np.arange(nearest.shape[1])
        return weights @ np.eye(len(self.classes_))[self.kinds_[nearest]] / weights.sum()


class Tree(Estimator):
    """In place of Weka's J48: a tree on information gain, with two cells or more in a leaf."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        fitted = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=self.seed)
        tree, self.classes_ = fitted.fit(features, labels).tree_, fitted.classes_
        self.feature_, self.threshold_, self.votes_ = tree.feature, tree.threshold, tree.value[:, 0]
        self.children_ = np.column_stack([tree.children_left, tree.children_right])
        return self

    def predict_proba(self, features: Array) -> Array:
        nodes = np.zeros(len(features), int)
        while len(moving := np.flatnonzero(self.feature_[nodes] >= 0)):
            at = nodes[moving]
            goes_right = features[moving, self.feature_[at]] > self.threshold_[at]
            nodes[moving] = self.children_[at, goes_right.astype(int)]
        return self.votes_[nodes]
