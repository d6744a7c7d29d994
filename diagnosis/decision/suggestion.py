"""From a bag's score to a suggestion: NILM, a grade, or none, which leaves it to a reader."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from diagnosis.decision.bags import score
from diagnosis.labels import BETHESDA, HIGH_GRADE, LOW_GRADE, NORMAL
from diagnosis.model.rule import Rule
from diagnosis.results import Bag

UNSURE = "The cells are neither clearly normal nor clearly abnormal, so a reader must decide."
SURE_CELL = "At least one cell looks abnormal. It may be debris or a lookalike, but a reader must decide."


@dataclass(frozen=True)
class Conclusion:
    abnormal: float | None  # For ranking. With every model, a specimen is flagged from one half.
    suggestion: str | None
    reason: str | None = None


def conclude(bag: Bag, rule: Rule) -> Conclusion:
    value = score(bag.all, bag.normal, rule)
    # The high-grade cells are also scored without the others, so that lookalikes do not make LSIL into HSIL.
    high = score(bag.without_low_grade, bag.normal, rule) if bag.support.keys() & HIGH_GRADE else -np.inf
    abnormal = float(expit(value - rule.flag + np.log(rule.high_grade_cost) * (high >= rule.flag)))
    if value >= rule.flag and bag.support:
        return Conclusion(abnormal, _grade(bag, high, rule))
    doubts = (
        bag.unknown,
        SURE_CELL if bag.strongest >= rule.sure else "",
        bag.withheld,
        UNSURE
        if value >= rule.clear or bag.flagged >= rule.flagged_share * (bag.flagged + bag.normal)
        else "",
    )
    doubt = next(filter(None, doubts), None)
    return Conclusion(abnormal, None if doubt else NORMAL, doubt)


def conclude_case(parts: Sequence[Conclusion], unjudged: int) -> Conclusion:
    """`parts` has one conclusion for all the images that share a model and have a bag, and one for each other
    image that has a score. `unjudged` counts the files that have none."""
    abnormal = max((part.abnormal for part in parts if part.abnormal is not None), default=None)
    if grades := [part.suggestion for part in parts if part.suggestion in BETHESDA[1:]]:
        return Conclusion(abnormal, max(grades, key=BETHESDA.index))
    if reason := next((part.reason or UNSURE for part in parts if not part.suggestion), None):
        return Conclusion(abnormal, None, reason)
    if unjudged:
        files = "1 file" if unjudged == 1 else f"{unjudged} files"
        return Conclusion(abnormal, None, f"{files} could not be judged, so NILM is not suggested.")
    return Conclusion(abnormal, NORMAL) if parts else Conclusion(None, None, "The case has no images.")


def _grade(bag: Bag, alone: float, rule: Rule) -> str:
    """`alone` is the score without the low-grade cells. On weak evidence, Bethesda's word is "atypical"."""
    supported = [grade for grade in BETHESDA if bag.support.get(grade, 0) >= rule.well_supported]
    low, high = ([grade for grade in supported if grade in tier] for tier in (LOW_GRADE, HIGH_GRADE))
    if high and alone >= rule.flag:
        return high[-1]
    likeliest = max(sorted(bag.support), key=bag.support.__getitem__)
    leans_high = likeliest in HIGH_GRADE and bag.support[likeliest] >= rule.faintly_supported
    if leans_high or any(bag.support[grade] >= rule.clearly_supported for grade in high):
        return "ASC-H"
    return low[-1] if low else "ASC-US"
