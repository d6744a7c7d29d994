"""Learns a rule's weights and thresholds, from cases that the cells' scores were not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy.special import expit

from diagnosis.decision.bags import inputs, merged
from diagnosis.model.rule import Rule
from diagnosis.results import Array, Bag

MISS_RATES = (0.01, 0.02, 0.05, 0.1, 0.2)
MISS_RATE = 0.05
FLAGGED_SHARE = 0.05  # Of normal cases.
THINNED = 1000
MOST_PARTS = 20  # Each part is as likely as any other to be drawn, up to this many of one case.
# A thinned case is harder than a real one: not every field of an abnormal case shows the lesion.
THINNED_ALLOWANCE = 2
# A few dozen cases say little about the weights, so each is held near where it started.
STIFFNESS, LEAST_WEIGHT = 1.0, 0.05
# With too few cases to see the miss rate itself, the threshold lies these log odds below the weakest one.
MARGIN = 1.0


@dataclass(frozen=True)
class Calibration:
    """Rows of the score's inputs."""

    normal: Array
    abnormal: Array
    thinned: Array


def calibration(normal: Sequence[list[Bag]], abnormal: Sequence[list[Bag]], rule: Rule) -> Calibration:
    """Each case is a list of its parts, such as its fields.

    An archive's lesions are dense, and would teach a lax threshold. So one part of an abnormal case is also
    put among the parts of a normal one.
    """
    chance = np.random.default_rng(0)
    hosts, lesions = ([merged(case, rule) for case in cases] for cases in (normal, abnormal))
    parts = np.minimum([len(case) for case in abnormal], MOST_PARTS)
    donors = [abnormal[index] for index in chance.choice(len(abnormal), THINNED, p=parts / parts.sum())]
    thinned = [
        merged([hosts[chance.integers(len(hosts))], donor[chance.integers(len(donor))]], rule)
        for donor in donors
    ]
    return Calibration(
        *(np.array([inputs(bag.all, bag.normal, rule) for bag in bags]) for bags in (hosts, lesions, thinned))
    )


def fit_rule(cases: Calibration, start: Rule, miss_rate: float = MISS_RATE) -> Rule:
    weights = _fit_weights(cases, np.array(start.weights))
    rule = replace(start, weights=tuple(weights.round(4).tolist()))
    clear = clear_threshold(cases, rule, miss_rate)
    flag = float(np.quantile(cases.normal @ rule.weights, 1 - FLAGGED_SHARE, method="higher"))
    return replace(rule, clear=clear, flag=round(max(flag, clear), 4))


def clear_threshold(cases: Calibration, rule: Rule, miss_rate: float) -> float:
    """Below it lies at most this share of the abnormal cases, both as they are and thinned."""
    whole = np.sort(cases.abnormal @ rule.weights)
    allowed = int(miss_rate * (len(whole) + 1))
    lowest = whole[allowed - 1] if allowed else whole[0] - MARGIN
    return round(
        float(min(lowest, np.quantile(cases.thinned @ rule.weights, THINNED_ALLOWANCE * miss_rate))), 4
    )


def _fit_weights(cases: Calibration, start: Array) -> Array:
    """A logistic model whose weights stay positive, which keeps the score monotone."""
    parts = ((cases.normal, 0, 0.5), (cases.abnormal, 1, 0.25), (cases.thinned, 1, 0.25))
    rows = np.vstack([part for part, _, _ in parts])
    truth = np.concatenate([np.full(len(part), label) for part, label, _ in parts])
    shares = np.concatenate([np.full(len(part), share / len(part)) for part, _, share in parts])

    def loss(values: Array) -> tuple[float, Array]:
        slope, intercept, *weights = values
        scores, moved = rows @ weights, weights - start
        odds = slope * scores + intercept
        errors = shares * (expit(odds) - truth)
        value = shares @ (np.logaddexp(0, odds) - truth * odds) + STIFFNESS * moved @ moved
        return value, np.array(
            [errors @ scores, errors.sum(), *(slope * errors @ rows + 2 * STIFFNESS * moved)]
        )

    bounds = [(0.1, 10), (None, None), *[(LEAST_WEIGHT, None)] * len(start)]
    weights = scipy.optimize.minimize(loss, [1, 0, *start], jac=True, bounds=bounds).x[2:]
    return weights / weights[:-1].sum()  # The score then has the units of a cell's log odds.
