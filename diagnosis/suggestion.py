"""From an image's cells to its own score and suggestion."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from diagnosis.labels import BETHESDA, HIGH_GRADE, NORMAL
from diagnosis.model import Thresholds, Verdicts
from diagnosis.results import Array

HIGH_COLUMNS = [BETHESDA.index(label) for label in HIGH_GRADE]
HIGH_GRADE_WEIGHT = 4.0
CLEAR = 0.8  # the abnormal score of a cell that no number of normal ones outweighs
WELL_SUPPORTED = 0.6
LIKELY = 0.5
UNFAMILIAR_SHARE, FLAGGED_SHARE = 0.5, 0.5
# Log odds taken off a cell's credibility. The detector is taught to err towards yes, and in another
# lab's field the highest scores often go to debris, so the field's own score asks for more still.
EAGERNESS, FIELD_EAGERNESS = 2.0, 4.0


@dataclass(frozen=True)
class Conclusion:
    abnormal: float
    suggestion: str | None
    reason: str | None = None


def cell_chance(credibility: Array, eagerness: float = EAGERNESS) -> Array:
    return expit(logit(credibility) - eagerness)


def cell_evidence(verdicts: Verdicts, credibility: Array) -> Array:
    """Each cell's log odds of being abnormal, less if it may be debris and more if it is high grade."""
    high_share = verdicts.scores[:, HIGH_COLUMNS].sum(axis=1) / np.maximum(verdicts.abnormal, 1e-9)
    odds = logit(np.clip(verdicts.abnormal * cell_chance(credibility, FIELD_EAGERNESS), 1e-6, 1 - 1e-6))
    return odds + np.log1p((HIGH_GRADE_WEIGHT - 1) * high_share)


def image_evidence(evidence: Array) -> float:
    """The worst cells dominate the sum; the more cells, the more of it is expected by chance."""
    return float(logsumexp(evidence) - 0.5 * np.log(len(evidence)))


def conclude(verdicts: Verdicts, credibility: Array, thresholds: Thresholds, is_crop: bool) -> Conclusion:
    flagged = np.isin(verdicts.labels, BETHESDA[1:])
    if is_crop:
        score, suspicious = float(verdicts.abnormal.max()), bool(flagged.any())
    else:
        evidence = image_evidence(cell_evidence(verdicts, credibility))
        score = float(expit(thresholds.image_slope * evidence + thresholds.image_intercept))
        if (verdicts.abnormal * cell_chance(credibility) >= CLEAR).any():
            score = max(score, thresholds.image)
        suspicious = score >= thresholds.image
    if suspicious and is_crop:
        return Conclusion(score, str(max(verdicts.labels[flagged], key=BETHESDA.index)))
    if suspicious and flagged.any():
        return Conclusion(score, field_grade(verdicts, credibility, flagged))
    if doubt := doubt_about_unknown_cells(verdicts):
        return Conclusion(score, None, doubt)
    if suspicious or (is_crop and (score >= thresholds.crop or verdicts.uncertain.any())):
        return Conclusion(
            score, None, "No cell is clearly abnormal, but the model is too unsure to suggest NILM."
        )
    # The field's score discounts what may be debris, but such cells are for a reader to dismiss.
    likely_high = np.isin(verdicts.labels, HIGH_GRADE) & (verdicts.abnormal >= LIKELY)
    if likely_high.any() or flagged.mean() >= FLAGGED_SHARE:
        return Conclusion(score, None, "The flagged cells may be debris, but a reader must decide.")
    if is_crop and credibility.max() < thresholds.cell:
        return Conclusion(score, None, "The model is not sure that this is an epithelial cell.")
    return Conclusion(score, NORMAL)


def doubt_about_unknown_cells(verdicts: Verdicts) -> str | None:
    if np.mean(verdicts.novelty > 1) >= UNFAMILIAR_SHARE:
        return "Most of the cells are unlike any that the model was trained on."
    if not np.isin(verdicts.labels, BETHESDA).all():
        return "Some cells have one of the lab's own labels, which needs a reader."
    return None


def field_grade(verdicts: Verdicts, credibility: Array, flagged: Array) -> str:
    """The worst grade that a cell supports well. On weaker evidence, Bethesda's word is "atypical"."""
    is_high = np.isin(verdicts.labels, HIGH_GRADE)
    high_chance = verdicts.scores[:, HIGH_COLUMNS].sum(axis=1)
    support = np.where(is_high, high_chance, verdicts.abnormal) * cell_chance(credibility) * flagged
    if not (supported := support >= WELL_SUPPORTED).any():
        return "ASC-H" if is_high[support.argmax()] else "ASC-US"
    worst = str(max(verdicts.labels[supported], key=BETHESDA.index))
    carcinoma = verdicts.scores[supported, BETHESDA.index("SCC")].max()
    return "HSIL" if worst == "SCC" and carcinoma < WELL_SUPPORTED else worst
