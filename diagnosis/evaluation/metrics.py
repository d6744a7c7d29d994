"""The figures of a classification, with 95% intervals from resampling whole groups."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from diagnosis.results import Array

RESAMPLES = 1000
CURVE_POINTS = 120


def summarise(classes: list[str], truth: Array, scores: Array, groups: Array) -> dict[str, Any]:
    """`truth` counts into `classes`. Of two classes the second is the positive; more are averaged evenly."""
    members, count = np.unique(groups, return_inverse=True)[1], len(classes)
    tables = np.zeros((members.max() + 1, count, count))
    np.add.at(tables, (members, truth, scores.argmax(axis=1)), 1)
    # How often each group is drawn. The first row is the data set itself.
    draws = np.random.default_rng(0).multinomial(
        len(tables), np.full(len(tables), 1 / len(tables)), RESAMPLES
    )
    draws = np.vstack([np.ones(len(tables)), draws])
    confusions = np.tensordot(draws, tables, 1)
    by_class = _by_class(confusions)
    by_class["auc"] = np.column_stack(
        [_auc(truth == kind, scores[:, kind], draws, members) for kind in range(count)]
    )
    averaged = {name: each[:, 1] if count == 2 else _class_mean(each) for name, each in by_class.items()}
    return {
        **_with_intervals(_overall(confusions) | averaged),
        "classes": classes,
        "confusion": confusions[0].astype(int).tolist(),
        "by_class": {
            name: {
                **_with_intervals({figure: values[:, kind] for figure, values in by_class.items()}),
                "roc": _curve(truth == kind, scores[:, kind]),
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


def _auc(positive: Array, scores: Array, draws: Array, members: Array) -> Array:
    """For every resample at once: the share of pairs in which the positive scores higher. Ties count half."""
    order = np.argsort(scores)
    starts = np.unique(scores[order], return_index=True)[1]
    weights = draws[:, members[order]]
    positives, negatives = (
        np.add.reduceat(weights * side[order], starts, axis=1) for side in (positive, ~positive)
    )
    beaten = negatives.cumsum(axis=1) - negatives / 2
    return _ratio((positives * beaten).sum(axis=1), positives.sum(axis=1) * negatives.sum(axis=1))


def _curve(positive: Array, scores: Array) -> list[list[float]]:
    points = np.column_stack(roc_curve(positive, scores)[:2])
    return points[np.unique(np.linspace(0, len(points) - 1, CURVE_POINTS).astype(int))].round(4).tolist()


def _ratio(above: Array, below: Array, otherwise: float = np.nan) -> Array:
    return np.divide(above, below, out=np.full(above.shape, float(otherwise)), where=below > 0)


def _with_intervals(figures: dict[str, Array]) -> dict[str, Any]:
    intervals = {
        name: np.nanpercentile(values, [2.5, 97.5]).round(6).tolist() for name, values in figures.items()
    }
    return {name: round(float(values[0]), 6) for name, values in figures.items()} | {"intervals": intervals}
