"""From an image's cells to its own score and suggestion."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from diagnosis.labels import BETHESDA, HIGH_GRADE, NORMAL
from diagnosis.model import Thresholds, Verdicts
from diagnosis.results import Array

HIGH_COLUMNS = [BETHESDA.index(label) for label in HIGH_GRADE]
HIGH_GRADE_WEIGHT = 4.0
CLEAR = 0.9  # the abnormal score of a cell that no number of normal ones outweighs
CREDIBLE = 0.8
UNFAMILIAR_SHARE = 0.5


@dataclass(frozen=True)
class Conclusion:
    abnormal: float
    suggestion: str | None
    reason: str | None = None


def cell_evidence(verdicts: Verdicts, credibility: Array) -> Array:
    """Each cell's log odds of being abnormal, less if it may be debris and more if it is high grade."""
    high_share = verdicts.scores[:, HIGH_COLUMNS].sum(axis=1) / np.maximum(verdicts.abnormal, 1e-9)
    odds = logit(np.clip(verdicts.abnormal * credibility, 1e-6, 1 - 1e-6))
    return odds + np.log1p((HIGH_GRADE_WEIGHT - 1) * high_share)


def image_evidence(evidence: Array) -> float:
    """The worst cells dominate the sum; the more cells, the more of it is expected by chance."""
    return float(logsumexp(evidence) - 0.5 * np.log(len(evidence)))


def conclude(verdicts: Verdicts, credibility: Array, thresholds: Thresholds, is_crop: bool) -> Conclusion:
    evidence = cell_evidence(verdicts, credibility)
    flagged = np.isin(verdicts.labels, BETHESDA[1:])
    if is_crop:
        score, suspicious = float(verdicts.abnormal.max()), bool(flagged.any())
    else:
        score = float(expit(thresholds.image_slope * image_evidence(evidence) + thresholds.image_intercept))
        clear = (verdicts.abnormal >= CLEAR) & (credibility >= CREDIBLE)
        if clear.any():
            score = max(score, thresholds.image)
        suspicious = score >= thresholds.image
    if suspicious and flagged.any():
        return Conclusion(score, _worst_grade(verdicts.labels[flagged], evidence[flagged]))
    if np.mean(verdicts.novelty > 1) >= UNFAMILIAR_SHARE:
        return Conclusion(score, None, "Most of the cells are unlike any that the model was trained on.")
    if not np.isin(verdicts.labels, BETHESDA).all():
        return Conclusion(score, None, "Some cells have one of the lab's own labels, which needs a reader.")
    if suspicious or (is_crop and verdicts.uncertain.any()):
        return Conclusion(
            score, None, "No cell is clearly abnormal, but the model is too unsure to suggest NILM."
        )
    if is_crop and credibility.max() < thresholds.cell:
        return Conclusion(score, None, "The model is not sure that this is an epithelial cell.")
    return Conclusion(score, NORMAL)


def _worst_grade(labels: Array, evidence: Array) -> str:
    """The highest grade among the cells that are likelier abnormal than not, or else the likeliest cell's."""
    credible = labels[evidence >= min(np.log(HIGH_GRADE_WEIGHT), evidence.max())]
    return str(max(credible, key=BETHESDA.index))
