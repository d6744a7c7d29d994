"""A crop, a field, a slide and a case are each a bag of cells, and one function scores them all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from diagnosis.labels import BETHESDA, HIGH_GRADE, IS_HIGH_GRADE, LOW_GRADE, NORMAL
from diagnosis.model.correction import log_odds
from diagnosis.model.folder import Predictions
from diagnosis.model.rule import Rule
from diagnosis.results import Array, Bag, Evidence


def chance_of_lesion(abnormal: Any, cell_probability: Any, rule: Rule) -> Array:
    """That a candidate is a cell, and abnormal."""
    return abnormal * expit(log_odds(cell_probability) - rule.detector_bias)


def _log_cost(predictions: Predictions, rule: Rule) -> Array:
    """What it costs to miss each cell, against missing a low-grade one."""
    grades = predictions.scores[:, 1 : len(BETHESDA)]
    high_share = grades @ IS_HIGH_GRADE / np.maximum(grades.sum(axis=1), 1e-12)
    return np.log1p((rule.high_grade_cost - 1) * high_share)


def bag_of(predictions: Predictions, cell_probability: Array, rule: Rule, withheld: str = "") -> Bag:
    labels, cost = predictions.labels, _log_cost(predictions, rule)
    evidence = log_odds(chance_of_lesion(predictions.abnormal, cell_probability, rule)) + cost
    is_high, scores = np.isin(labels, HIGH_GRADE), predictions.scores
    high_chance = scores[:, 1 : len(BETHESDA)] @ IS_HIGH_GRADE
    # A cell that is unlike any in training can flag a specimen, but cannot name its grade.
    weight = chance_of_lesion(predictions.novelty <= 1, cell_probability, rule)
    by_tier = weight * np.where(is_high, high_chance, predictions.abnormal)
    support = {grade: by_tier[labels == grade].max() for grade in BETHESDA[1:] if grade in labels}
    if "SCC" in support:  # Carcinoma needs support of its own, and is otherwise HSIL.
        support["HSIL"] = max(support["SCC"], support.get("HSIL", 0))
        support["SCC"] = (weight * scores[:, BETHESDA.index("SCC")]).max()
    return Bag(
        all=_evidence(evidence, rule),
        without_low_grade=_evidence(evidence[~np.isin(labels, LOW_GRADE)], rule),
        normal=int(np.sum(labels == NORMAL)),
        flagged=int(np.isin(labels, BETHESDA[1:]).sum()),
        strongest=float(np.max(log_odds(predictions.abnormal) + cost)),
        support={grade: float(chance) for grade, chance in support.items()},
        withheld=withheld,
        unknown=_unknown_cells(predictions, rule),
    )


def merged(bags: Sequence[Bag], rule: Rule) -> Bag:
    def together(parts: list[Evidence]) -> Evidence:
        top = sorted((value for part in parts for value in part.top), reverse=True)
        return Evidence(top[: max(rule.tops)], sum(part.odds for part in parts))

    grades = {grade for bag in bags for grade in bag.support}
    return Bag(
        all=together([bag.all for bag in bags]),
        without_low_grade=together([bag.without_low_grade for bag in bags]),
        normal=sum(bag.normal for bag in bags),
        flagged=sum(bag.flagged for bag in bags),
        strongest=max(bag.strongest for bag in bags),
        support={grade: max(bag.support.get(grade, 0) for bag in bags) for grade in grades},
        withheld=next((bag.withheld for bag in bags if bag.withheld), ""),
        unknown=next((bag.unknown for bag in bags if bag.unknown), ""),
    )


def inputs(evidence: Evidence, normal: int, rule: Rule) -> Array:
    """What the score reads. A further abnormal cell lowers none of these, and raises the summed odds."""
    chances = expit(np.array(evidence.top))
    means = log_odds(np.array([chances[:count].sum() / count for count in rule.tops]))
    return np.array([*means, np.log(evidence.odds + 1e-9), -np.log1p(normal)])


def score(evidence: Evidence, normal: int, rule: Rule) -> float:
    return float(inputs(evidence, normal, rule) @ rule.weights)


def _evidence(values: Array, rule: Rule) -> Evidence:
    return Evidence(np.sort(values)[::-1][: max(rule.tops)].tolist(), float(np.exp(values).sum()))


def _unknown_cells(predictions: Predictions, rule: Rule) -> str:
    if np.mean(predictions.novelty > 1) >= rule.unfamiliar_share:
        return "Most of an image's cells are unlike any that the model was trained on."
    if not np.isin(predictions.labels, BETHESDA).all():
        return "Some cells have one of the lab's own labels, which needs a reader."
    return ""
