"""From all its regions to a slide's own score and suggestion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from diagnosis.decision.bags import bag_of
from diagnosis.decision.checks import Conditions, withheld
from diagnosis.decision.scale_check import (
    DOUBTFUL_MISFIT_OF_SLIDE,
    largest_misfit,
    slide_misfit_reason,
)
from diagnosis.decision.suggestion import conclude
from diagnosis.imaging import quality
from diagnosis.model.folder import Predictions
from diagnosis.model.rule import Rule
from diagnosis.results import Array, Bag
from diagnosis.slides.regions import FAILED, FAULTS, FOREIGN
from diagnosis.slides.tally import Tally, Vote, unreadable_shares

MOST_UNREADABLE = 0.1
MOST_FOREIGN = 0.75
UNDECIDED = 0.5  # the most that a slide scores while its scale is in doubt


@dataclass(frozen=True)
class Outcome:
    status: Literal["assessed", "not_assessable", "failed"]
    reason: str | None = None
    suggestion: str | None = None
    abnormal: float | None = None
    bag: Bag | None = None


def conclude_slide(tallies: Sequence[Tally], rule: Rule) -> Outcome:
    outcome, misfit = _conclude_at_scale(tallies, rule), _misfit(tallies)
    reason = slide_misfit_reason(misfit)
    is_one_cell = sum(tally.squamous for tally in tallies) == 1
    if misfit > largest_misfit(is_one_cell) and outcome.status != "failed":
        # A wrong scale can make a sound slide look blurred or empty, and the other way round. So name both.
        other = outcome.reason if outcome.status == "not_assessable" else None
        return Outcome("not_assessable", f"{other} {reason}" if other else reason)
    if misfit > DOUBTFUL_MISFIT_OF_SLIDE and outcome.abnormal is not None:
        return Outcome(outcome.status, reason, None, min(outcome.abnormal, UNDECIDED))
    return outcome


def _misfit(tallies: Sequence[Tally]) -> float:
    """The median over the slide's cells or, if none was found, over its stained regions."""
    by_cell = [tally.misfit for tally in tallies for _ in tally.votes]
    return float(np.median(by_cell or [tally.misfit for tally in tallies if tally.areas] or 1))


def _conclude_at_scale(tallies: Sequence[Tally], rule: Rule) -> Outcome:
    unreadable = unreadable_shares([area for tally in tallies for area in tally.areas])
    squamous = sum(tally.squamous for tally in tallies)
    if unreadable.get(FOREIGN, 0) > MOST_FOREIGN:
        return Outcome("not_assessable", "The slide does not look like a Pap smear. It may be histology.")
    if not squamous:
        return _without_cells(tallies, unreadable)
    unread = _shares(unreadable) if could_hide_a_lesion(tallies) else ""
    cause = withheld(Conditions(unread=unread, squamous=squamous))
    bag = bag_of(*_predictions([vote for tally in tallies for vote in tally.votes]), rule, cause)
    conclusion = conclude(bag, rule)
    return Outcome("assessed", conclusion.reason, conclusion.suggestion, conclusion.abnormal, bag)


def _predictions(votes: list[Vote]) -> tuple[Predictions, Array]:
    labels, abnormal, cell_probability, novelty, scores = map(np.array, zip(*votes, strict=True))
    return Predictions(scores, abnormal, labels, novelty > 1, novelty), cell_probability


def _without_cells(tallies: Sequence[Tally], unreadable: dict[str, float]) -> Outcome:
    if not any(tally.areas for tally in tallies):
        return Outcome("not_assessable", "The slide is blank: it shows no cells.")
    if FAILED in unreadable:
        return Outcome(
            "failed", "The slide's file is damaged, or its analysis kept failing. No cell was read."
        )
    if sum(unreadable.values()) > MOST_UNREADABLE:
        return Outcome("not_assessable", f"No cell could be judged: {_shares(unreadable)}.")
    return Outcome("not_assessable", quality.NO_CELLS)


def could_hide_a_lesion(tallies: Sequence[Tally]) -> bool:
    """Whether too much was left unread. What looks like tissue may be a carcinoma, however small."""
    areas = [area for tally in tallies for area in tally.areas]
    passed_over = any(area.fault == FAILED or area.may_be_tissue for area in areas)
    return passed_over or sum(unreadable_shares(areas).values()) > MOST_UNREADABLE


def _shares(unreadable: dict[str, float]) -> str:
    worst_first = sorted(unreadable, key=lambda fault: -unreadable[fault])
    return ", ".join(f"{max(unreadable[fault], 0.01):.0%} is {FAULTS[fault]}" for fault in worst_first)
