"""From an image's cells to its own score and suggestion."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from diagnosis.labels import BETHESDA, HIGH_GRADE, NORMAL
from diagnosis.model.folder import Predictions, Thresholds
from diagnosis.results import Array

HIGH_COLUMNS = [BETHESDA.index(label) for label in HIGH_GRADE]
HIGH_GRADE_WEIGHT = 4.0
CLEAR = 0.8  # the abnormal score of a cell that no number of normal ones outweighs
WELL_SUPPORTED = 0.6
LIKELY = 0.5
NOVEL_SHARE, FLAGGED_SHARE = 0.5, 0.5
# The detector is trained to err towards yes, so these log odds are taken off its cell probabilities.
# A field's score takes off more, because in another lab the highest scores often go to debris.
DETECTOR_BIAS, FIELD_DETECTOR_BIAS = 2.0, 4.0


@dataclass(frozen=True)
class Conclusion:
    abnormal: float
    suggestion: str | None
    reason: str | None = None


def corrected_probability(cell_probability: Array, bias: float = DETECTOR_BIAS) -> Array:
    return expit(logit(cell_probability) - bias)


def cell_evidence(predictions: Predictions, cell_probability: Array) -> Array:
    """Each cell's log odds of being abnormal, less if it may be debris and more if it is high grade."""
    high_share = predictions.scores[:, HIGH_COLUMNS].sum(axis=1) / np.maximum(predictions.abnormal, 1e-9)
    odds = logit(
        np.clip(
            predictions.abnormal * corrected_probability(cell_probability, FIELD_DETECTOR_BIAS),
            1e-6,
            1 - 1e-6,
        )
    )
    return odds + np.log1p((HIGH_GRADE_WEIGHT - 1) * high_share)


def image_evidence(evidence: Array) -> float:
    """The worst cells dominate the sum; the more cells, the more of it is expected by chance."""
    return float(logsumexp(evidence) - 0.5 * np.log(len(evidence)))


def conclude(
    predictions: Predictions, cell_probability: Array, thresholds: Thresholds, is_crop: bool
) -> Conclusion:
    flagged = np.isin(predictions.labels, BETHESDA[1:])
    if is_crop:
        score, suspicious = float(predictions.abnormal.max()), bool(flagged.any())
    else:
        evidence = image_evidence(cell_evidence(predictions, cell_probability))
        score = float(expit(thresholds.image_slope * evidence + thresholds.image_intercept))
        if (predictions.abnormal * corrected_probability(cell_probability) >= CLEAR).any():
            score = max(score, thresholds.image)
        suspicious = score >= thresholds.image
    if suspicious and is_crop:
        return Conclusion(score, str(max(predictions.labels[flagged], key=BETHESDA.index)))
    if suspicious and flagged.any():
        return Conclusion(score, field_grade(predictions, cell_probability, flagged))
    if doubt := doubt_about_unknown_cells(predictions):
        return Conclusion(score, None, doubt)
    if suspicious or (is_crop and (score >= thresholds.crop or predictions.uncertain.any())):
        return Conclusion(
            score, None, "No cell is clearly abnormal, but the model is too unsure to suggest NILM."
        )
    # The field's score discounts what may be debris, but such cells are for a reader to dismiss.
    likely_high = np.isin(predictions.labels, HIGH_GRADE) & (predictions.abnormal >= LIKELY)
    if likely_high.any() or flagged.mean() >= FLAGGED_SHARE:
        return Conclusion(score, None, "The flagged cells may be debris, but a reader must decide.")
    if is_crop and cell_probability.max() < thresholds.cell:
        return Conclusion(score, None, "The model is not sure that this is an epithelial cell.")
    return Conclusion(score, NORMAL)


def doubt_about_unknown_cells(predictions: Predictions) -> str | None:
    if np.mean(predictions.novelty > 1) >= NOVEL_SHARE:
        return "Most of the cells are unlike any that the model was trained on."
    if not np.isin(predictions.labels, BETHESDA).all():
        return "Some cells have one of the lab's own labels, which needs a reader."
    return None


def field_grade(predictions: Predictions, cell_probability: Array, flagged: Array) -> str:
    """The worst grade that a cell supports well. On weaker evidence, Bethesda's word is "atypical"."""
    is_high = np.isin(predictions.labels, HIGH_GRADE)
    high_chance = predictions.scores[:, HIGH_COLUMNS].sum(axis=1)
    support = (
        np.where(is_high, high_chance, predictions.abnormal)
        * corrected_probability(cell_probability)
        * flagged
    )
    if not (supported := support >= WELL_SUPPORTED).any():
        return "ASC-H" if is_high[support.argmax()] else "ASC-US"
    worst = str(max(predictions.labels[supported], key=BETHESDA.index))
    carcinoma = predictions.scores[supported, BETHESDA.index("SCC")].max()
    return "HSIL" if worst == "SCC" and carcinoma < WELL_SUPPORTED else worst
