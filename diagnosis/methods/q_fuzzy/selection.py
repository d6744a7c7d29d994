"""Ways to choose features. Each sees only the cells that it is fitted on."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.base import clone

from diagnosis.methods.classifiers import FuzzyKnn
from diagnosis.methods.folds import assign_folds
from diagnosis.methods.parts import Estimator, Step
from diagnosis.results import Array

Fitness = Callable[[Array], float]  # of a choice of columns, as booleans
FOLDS = 5
MOST_CELLS = 1000  # one trial's time grows with their square, and a swarm makes thousands of trials
REACH = 6.0  # how far a particle may go from 0: there, a bit is wrong once in 400 draws
APART = 1e7  # added to the squared distance of two cells of one fold


class Selector(Step):
    seed: int

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        random = np.random.default_rng(self.seed)
        rows = np.sort(random.permutation(len(labels))[:MOST_CELLS])
        kinds = np.unique(labels[rows], return_inverse=True)[1]
        folds = assign_folds(kinds, None if groups is None else groups[rows], FOLDS, self.seed)
        chosen = self.choose(np.asarray(features[rows], np.float32), kinds, folds, random)
        self.chosen_ = chosen if chosen.any() else ~chosen
        return self

    def transform(self, features: Array) -> Array:
        return features[:, self.chosen_]

    def choose(self, features: Array, kinds: Array, folds: Array, random: Generator) -> Array:
        raise NotImplementedError


class Swarm(Selector):
    """Particles at real positions. Each round, a feature is on with the sigmoid of its position as chance."""

    def __init__(self, estimator: Estimator, particles: int = 20, rounds: int = 200, seed: int = 0) -> None:
        self.estimator, self.particles, self.rounds, self.seed = estimator, particles, rounds, seed

    def choose(self, features: Array, kinds: Array, folds: Array, random: Generator) -> Array:
        fitness = cross_validated_f1(self.estimator, features, kinds, folds)
        positions = random.uniform(-REACH, REACH, (self.particles, features.shape[1]))
        bests, steps = positions.copy(), np.zeros_like(positions)
        best_bits, best_scores = np.zeros(positions.shape, bool), np.full(self.particles, -1.0)
        for done in range(self.rounds):
            bits = expit(positions) > random.random(positions.shape)
            scores = np.array([fitness(each) for each in bits])
            up = scores > best_scores
            bests[up], best_bits[up], best_scores[up] = positions[up], bits[up], scores[up]
            moved = self.move(
                positions, steps, bests, bests[best_scores.argmax()], done / self.rounds, random
            )
            positions, steps = moved.clip(-REACH, REACH), moved.clip(-REACH, REACH) - positions
        return best_bits[best_scores.argmax()]

    def move(
        self, positions: Array, steps: Array, bests: Array, leader: Array, done: float, random: Generator
    ) -> Array:
        """Kennedy and Eberhart's swarm, with inertia that falls from 0.9 to 0.4."""
        own, shared = 2 * random.random((2, *positions.shape))
        return (
            positions + (0.9 - 0.5 * done) * steps + own * (bests - positions) + shared * (leader - positions)
        )


class QuantumSwarm(Swarm):
    def move(
        self, positions: Array, steps: Array, bests: Array, leader: Array, done: float, random: Generator
    ) -> Array:
        """The paper's equations 2 to 6, with a contraction coefficient that falls from 1 to 0.5."""
        share, chance, side = random.random((3, *positions.shape))
        attractor = share * bests + (1 - share) * leader
        jump = (1 - 0.5 * done) * np.abs(bests.mean(axis=0) - positions) * -np.log1p(-chance)
        return attractor + np.where(side >= 0.5, -jump, jump)


class Sequential(Selector):
    """From no features, adds or removes whichever one helps most, until none does."""

    def __init__(self, estimator: Estimator, seed: int = 0) -> None:
        self.estimator, self.seed = estimator, seed

    def choose(self, features: Array, kinds: Array, folds: Array, random: Generator) -> Array:
        fitness = cross_validated_f1(self.estimator, features, kinds, folds)
        chosen, best = np.zeros(features.shape[1], bool), 0.0
        while True:
            trials = chosen ^ np.eye(len(chosen), dtype=bool)
            scores = [fitness(trial) for trial in trials]
            if max(scores) <= best:
                return chosen
            chosen, best = trials[np.argmax(scores)], max(scores)


class Relief(Selector):
    """ReliefF: a good feature differs from a cell's nearest in other classes, and not in its own."""

    def __init__(self, keep: int = 25, neighbours: int = 10, seed: int = 0) -> None:
        self.keep, self.neighbours, self.seed = keep, neighbours, seed

    def choose(self, features: Array, kinds: Array, folds: Array, random: Generator) -> Array:
        features = features / np.maximum(np.ptp(features, axis=0), 1e-9)
        distances = cdist(features, features, "cityblock")
        np.fill_diagonal(distances, np.inf)
        priors, merit = np.bincount(kinds) / len(kinds), np.zeros(features.shape[1])
        for kind, prior in enumerate(priors):
            members = np.flatnonzero(kinds == kind)
            count = max(1, min(self.neighbours, len(members) - 1))
            nearest = members[np.argsort(distances[:, members], axis=1)[:, :count]]
            weights = np.where(kinds == kind, -1, prior / np.maximum(1 - priors[kinds], 1e-9))
            merit += weights @ np.abs(features[nearest] - features[:, None]).mean(axis=1)
        return np.isin(np.arange(len(merit)), np.argsort(-merit)[: self.keep])


def cross_validated_f1(estimator: Estimator, features: Array, kinds: Array, folds: Array) -> Fitness:
    """The macro F1 of each fold's cells, as the estimator predicts them from the other folds."""
    truths = np.bincount(kinds)
    in_fold = np.eye(FOLDS, dtype=np.float32)[folds]
    ones, squared = np.ones(len(kinds), np.float32), np.empty((len(kinds), len(kinds)), np.float32)

    def calls(points: Array) -> Array:
        if isinstance(estimator, FuzzyKnn):  # all folds' distances are one matrix product
            lengths = (points**2).sum(axis=1)
            left = np.column_stack([-2 * points, lengths, ones, APART * in_fold])
            np.matmul(left, np.column_stack([points, ones, lengths, in_fold]).T, out=squared)
            return estimator.memberships(squared, kinds, len(truths)).argmax(axis=1)
        called = np.empty_like(kinds)
        for test in (folds == fold for fold in np.unique(folds)):
            called[test] = clone(estimator).fit(points[~test], kinds[~test]).predict(points[test])
        return called

    known = {bytes(features.shape[1]): 0.0}

    def fitness(chosen: Array) -> float:
        if (key := chosen.tobytes()) not in known:
            called = calls(features[:, chosen])
            hits, made = (
                np.bincount(each, minlength=len(truths)) for each in (kinds[called == kinds], called)
            )
            known[key] = float(np.mean(2 * hits / (made + truths)))
        return known[key]

    return fitness
