"""From all its regions to a slide's own score and suggestion.

Among 60,000 normal cells some look abnormal by chance, so the question is whether there are more than that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from diagnosis.decision.scale_check import DOUBTFUL_MISFIT_OF_SLIDE, slide_misfit_reason
from diagnosis.decision.suggestion import (
    CLEAR,
    HIGH_GRADE_WEIGHT,
    WELL_SUPPORTED,
    corrected_probability,
    doubt_about_unknown_cells,
    field_grade,
)
from diagnosis.imaging import quality
from diagnosis.labels import BETHESDA, HIGH_GRADE, NORMAL
from diagnosis.model.folder import Predictions, Thresholds
from diagnosis.results import Array
from diagnosis.slides.regions import FAILED, FAULTS, FOREIGN
from diagnosis.slides.tally import Tally, Vote, unreadable_shares

# The share of normal cells that are flagged with at least this support, as on CRIC's normal fields.
BY_CHANCE = {0.0: 0.06, WELL_SUPPORTED: 0.011, CLEAR: 0.003}
SURPRISING = np.log(50)  # one normal slide in 50 has so many
MOST_UNREADABLE = 0.1
MOST_FOREIGN = 0.75
FEWEST_SQUAMOUS = 5_000  # Bethesda's least, which is for a liquid-based slide
UNDECIDED = 0.5  # the most that a slide scores while its scale is in doubt


@dataclass(frozen=True)
class Outcome:
    status: Literal["assessed", "not_assessable", "failed"]
    reason: str | None = None
    suggestion: str | None = None
    abnormal: float | None = None


def surprisal(supports: Array, cells: int) -> float:
    """Minus the log of the chance that a normal slide of so many cells has flagged ones like these.

    Normal slides differ widely in their share of lookalikes. Taken as exponential, their count is geometric.
    """
    return max(
        float((supports >= least).sum() * np.log1p(1 / (share * cells))) for least, share in BY_CHANCE.items()
    )


def conclude_slide(tallies: Sequence[Tally], thresholds: Thresholds) -> Outcome:
    outcome, misfit = _conclude_at_scale(tallies, thresholds), _misfit(tallies)
    reason = slide_misfit_reason(misfit)
    if misfit > quality.LARGEST_MISFIT and outcome.status != "failed":
        # A wrong scale can make a sound slide look blurred or empty, and the other way round. So name both.
        other = outcome.reason if outcome.status == "not_assessable" else None
        return Outcome("not_assessable", f"{other} {reason}" if other else reason)
    if misfit > DOUBTFUL_MISFIT_OF_SLIDE and outcome.abnormal is not None:
        return replace(outcome, reason=reason, suggestion=None, abnormal=min(outcome.abnormal, UNDECIDED))
    return outcome


def _misfit(tallies: Sequence[Tally]) -> float:
    """The median over the slide's cells or, if none was found, over its stained regions."""
    by_cell = [tally.misfit for tally in tallies for _ in tally.votes]
    return float(np.median(by_cell or [tally.misfit for tally in tallies if tally.areas] or 1))


def _conclude_at_scale(tallies: Sequence[Tally], thresholds: Thresholds) -> Outcome:
    unreadable = unreadable_shares([area for tally in tallies for area in tally.areas])
    squamous = sum(tally.squamous for tally in tallies)
    if unreadable.get(FOREIGN, 0) > MOST_FOREIGN:
        return Outcome("not_assessable", "The slide does not look like a Pap smear. It may be histology.")
    if not squamous:
        return _without_cells(tallies, unreadable)
    predictions, cell_probability = _predictions([vote for tally in tallies for vote in tally.votes])
    flagged, is_high = np.isin(predictions.labels, BETHESDA[1:]), np.isin(predictions.labels, HIGH_GRADE)
    support, cells = predictions.abnormal * corrected_probability(cell_probability), len(cell_probability)
    clear = flagged & (support >= CLEAR)
    excess = surprisal(support[flagged], cells) - SURPRISING
    # On a field's scale, so that the worklist can rank the two together.
    score = float(expit(logit(thresholds.image) + 2 * np.arcsinh(excess)))
    if clear.any():  # It ranks at least by its worst cell, weighed against the number of cells.
        worst = (logit(np.minimum(support, 1 - 1e-6)) + is_high * np.log(HIGH_GRADE_WEIGHT))[clear].max()
        score = max(score, thresholds.image, float(expit(worst - np.log(cells))))
    if excess >= 0:
        # A few high-grade lookalikes must not turn a slide full of low-grade cells into HSIL.
        if surprisal(support[is_high], cells) >= SURPRISING or not (flagged & ~is_high).any():
            return Outcome("assessed", None, field_grade(predictions, cell_probability, flagged), score)
        low = field_grade(predictions, cell_probability, flagged & ~is_high)
        return Outcome("assessed", None, "ASC-H" if (clear & is_high).any() else low, score)
    doubt = (
        _doubt_about_cells(predictions, clear)
        or _doubt_about_scan(tallies, unreadable)
        or _doubt_about_adequacy(squamous)
    )
    return Outcome("assessed", doubt, None if doubt else NORMAL, score)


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


def _doubt_about_cells(predictions: Predictions, clear: Array) -> str | None:
    if clear.any():
        high = np.isin(predictions.labels[clear], HIGH_GRADE).sum()
        return (
            f"{clear.sum():,} of {len(clear):,} cells looked abnormal, {high:,} of them high grade. "
            "Among so many that may be chance, so a reader must decide."
        )
    return doubt_about_unknown_cells(predictions)


def could_hide_a_lesion(tallies: Sequence[Tally]) -> bool:
    """Whether too much was left unread. What looks like tissue may be a carcinoma, however small."""
    areas = [area for tally in tallies for area in tally.areas]
    passed_over = any(area.fault == FAILED or area.may_be_tissue for area in areas)
    return passed_over or sum(unreadable_shares(areas).values()) > MOST_UNREADABLE


def _doubt_about_scan(tallies: Sequence[Tally], unreadable: dict[str, float]) -> str | None:
    if could_hide_a_lesion(tallies):
        return f"NILM is not suggested, as part of the slide was not read: {_shares(unreadable)}."
    return None


def _doubt_about_adequacy(squamous: int) -> str | None:
    if squamous >= FEWEST_SQUAMOUS:
        return None
    return (
        f"The cells look normal, but only {squamous:,} were counted, so NILM is not suggested. "
        f"Bethesda asks for at least {FEWEST_SQUAMOUS:,}."
    )


def _shares(unreadable: dict[str, float]) -> str:
    worst_first = sorted(unreadable, key=lambda fault: -unreadable[fault])
    return ", ".join(f"{max(unreadable[fault], 0.01):.0%} is {FAULTS[fault]}" for fault in worst_first)
