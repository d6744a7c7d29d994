"""Every figure of a classification, with 95% intervals from resampling whole groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diagnosis.results import Array

CURVE_POINTS = 120


@dataclass(frozen=True)
class Bootstrap:
    """Cells of one patient resemble each other, so it is whole groups that are drawn again.

    A figure is an array: first its value on the data itself, then on each resample. It is NaN if undefined.
    """

    members: Array  # Each row's group.
    draws: Array  # How often each resample has each group.

    @classmethod
    def of(cls, groups: Any, resamples: int = 1000) -> "Bootstrap":
        names, members = np.unique(groups, return_inverse=True)
        count = max(len(names), 1)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
        return cls(members, np.vstack([np.ones(count), draws]))

    def rows(self, chosen: Array) -> "Bootstrap":
        return Bootstrap(self.members[chosen], self.draws)

    def total(self, values: Array) -> Array:
        return self.draws @ np.bincount(self.members, values, self.draws.shape[1])

    def share(self, hit: Array, among: Array) -> Array:
        return _ratio(self.total(hit & among), self.total(among))

    def auc(self, positive: Array, negative: Array, scores: Array) -> Array:
        """The share of pairs in which the positive scores higher. A tie counts half."""
        order = np.argsort(scores)
        starts = np.unique(scores[order], return_index=True)[1]
        weights = self.draws[:, self.members[order]]
        above, below = (np.add.reduceat(weights * side[order], starts, 1) for side in (positive, negative))
        beaten = below.cumsum(axis=1) - below / 2
        return _ratio((above * beaten).sum(axis=1), above.sum(axis=1) * below.sum(axis=1))


def auc(positive: Any, scores: Any) -> float:
    positive = np.asarray(positive)
    return float(Bootstrap.of(np.zeros(len(positive)), 0).auc(positive, ~positive, np.asarray(scores))[0])


def interval(figure: Array) -> list[float]:
    return np.nanpercentile(figure, [2.5, 97.5]).round(6).tolist()


def with_intervals(figures: dict[str, Array]) -> dict[str, Any]:
    known = {name: values for name, values in figures.items() if not np.isnan(values[0])}
    values = {name: round(float(known[name][0]), 6) if name in known else None for name in figures}
    return values | {"intervals": {name: interval(values) for name, values in known.items()}}


def roc(positive: Array, scores: Array) -> list[list[float]]:
    from sklearn.metrics import roc_curve  # The site starts without scikit-learn.

    points = np.column_stack(roc_curve(positive, scores)[:2])
    return points[np.unique(np.linspace(0, len(points) - 1, CURVE_POINTS).astype(int))].round(4).tolist()


def summarise(classes: list[str], truth: Array, scores: Array, groups: Array) -> dict[str, Any]:
    """`truth` counts into `classes`. Of two classes the second is the positive; more are averaged evenly."""
    bootstrap, count = Bootstrap.of(groups), len(classes)
    tables = np.zeros((bootstrap.draws.shape[1], count, count))
    np.add.at(tables, (bootstrap.members, truth, scores.argmax(axis=1)), 1)
    confusions = np.tensordot(bootstrap.draws, tables, 1)
    by_class = _by_class(confusions)
    by_class["auc"] = np.column_stack(
        [bootstrap.auc(truth == k, truth != k, scores[:, k]) for k in range(count)]
    )
    averaged = {name: each[:, 1] if count == 2 else _class_mean(each) for name, each in by_class.items()}
    return {
        **with_intervals(_overall(confusions) | averaged),
        "classes": classes,
        "confusion": confusions[0].astype(int).tolist(),
        "by_class": {
            name: {
                **with_intervals({figure: values[:, kind] for figure, values in by_class.items()}),
                "roc": roc(truth == kind, scores[:, kind]),
            }
            for kind, name in enumerate(classes)
        },
    }


def _class_mean(figures: Array) -> Array:
    """A resample that lacks a class keeps its figure, since dropping a rare, hard class would flatter."""
    return np.nanmean(np.where(np.isnan(figures), figures[0], figures), axis=1)


def _overall(confusions: Array) -> dict[str, Array]:
    truths, calls, right = confusions.sum(axis=2), confusions.sum(axis=1), confusions.trace(axis1=1, axis2=2)
    total, chance = truths.sum(axis=1), (truths * calls).sum(axis=1)
    spreads = (total**2 - (truths**2).sum(axis=1)) * (total**2 - (calls**2).sum(axis=1))
    return {
        "accuracy": right / total,
        "mcc": _ratio(right * total - chance, np.sqrt(spreads), 0),
        "kappa": _ratio(right * total - chance, total**2 - chance, 0),
        # Each class against the rest, averaged: a flattering figure that one of the papers calls accuracy.
        "one_against_rest_accuracy": 1 - 2 * (1 - right / total) / confusions.shape[1],
    }


def _by_class(confusions: Array) -> dict[str, Array]:
    """Not a number where a resample lacks the class."""
    truths, calls, right = confusions.sum(axis=2), confusions.sum(axis=1), confusions.diagonal(0, 1, 2)
    others = truths.sum(axis=1, keepdims=True) - truths
    figures = {
        "sensitivity": _ratio(right, truths),
        "specificity": 1 - _ratio(calls - right, others),
        "precision": _ratio(right, calls, 0),
        "f1": _ratio(2 * right, truths + calls),
    }
    return {name: np.where(truths > 0, values, np.nan) for name, values in figures.items()}


def _ratio(above: Array, below: Array, otherwise: float = np.nan) -> Array:
    return np.divide(above, below, out=np.full(above.shape, float(otherwise)), where=below > 0)
