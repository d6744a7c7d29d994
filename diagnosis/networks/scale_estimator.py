"""A first look at a whole image: its scale, and whether it shows a smear at all."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from diagnosis.imaging.preparation import WORKING_SCALE, cut_windows, resize
from diagnosis.imaging.quality import LEAST_CHANCE_WITHOUT_GLASS
from diagnosis.networks.runtime import Networks
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL, Array, Pixels

PATCH = 112
MOST_PATCHES_A_SIDE = 7
# Most cameras on a 40x objective are near this. It matters only when a picture says little.
USUAL_SCALE, USUAL_PRECISION = 0.25, 1 / 0.5**2
ROUNDS, SETTLED = 6, 0.01
# The network mistakes sharpness for low magnification, so every field is blurred a little first. The blur
# shifts its estimate by a constant, which was measured on the calibration fold.
SOFTENING, SOFTENING_OFFSET = 0.8, 0.08
NOTABLE_MISFIT = 1.2  # Above this, an image is also assessed at the scale that its cells suggest.
# A sample's misfit must lie this many standard errors below that, and each patch be this surely a smear.
SAMPLED, SAMPLE_ERRORS, SURE_SMEAR = 8, 2.0, 0.95

ScaleEstimator = Callable[[Pixels], Array]


@dataclass(frozen=True)
class ScaleEstimate:
    microns_per_pixel: float
    smear_chance: float
    misfit: float  # how many times too large or too small the cells look at this scale


def estimate_scale(
    networks: Networks,
    balanced: Pixels,
    microns_per_pixel: float | None = None,
    least_chance: float = LEAST_CHANCE_WITHOUT_GLASS,
) -> ScaleEstimate:
    """With no scale given, it zooms until the cells look their usual size.

    `least_chance` is what the caller will ask of the chance that it is a smear.
    """
    if microns_per_pixel:
        return _check_scale(
            networks.estimate_scale, balanced, microns_per_pixel, max(least_chance, SURE_SMEAR)
        )
    # Every later step depends on the estimate, so it is made in floats.
    scale_estimator, guess = networks.in_floats.estimate_scale, USUAL_SCALE
    for _ in range(ROUNDS):
        patches = _patches(balanced, guess)
        offsets, precisions, _ = _offsets(scale_estimator, patches, len(patches) > 2)
        pull = precisions @ offsets + USUAL_PRECISION * np.log(USUAL_SCALE / guess)
        step = pull / (precisions.sum() + USUAL_PRECISION)
        guess = float(np.clip(guess * np.exp(step), MIN_MICRONS_PER_PIXEL, MAX_MICRONS_PER_PIXEL))
        if abs(step) < SETTLED:
            break
    return ScaleEstimate(guess, _smear_chance(scale_estimator, patches), _misfit(offsets, precisions))


def _check_scale(
    scale_estimator: ScaleEstimator, balanced: Pixels, microns_per_pixel: float, sure: float
) -> ScaleEstimate:
    """A sample of the patches settles each question that it leaves in no doubt. Else more are asked."""
    patches = _patches(balanced, microns_per_pixel)
    sample = _sample(patches)
    answers = np.array(_offsets(scale_estimator, patches[sample], len(patches) > 2))
    chances, is_sample = answers[2], len(sample) < len(patches)
    rest = np.delete(patches, sample, axis=0)
    for more in (rest[::2], rest[1::2]):
        if len(more) and _may_be_notable(answers[0], answers[1], len(patches)):
            answers = np.hstack([answers, _offsets(scale_estimator, more, True)])
    offsets, precisions, _ = answers
    # The softened patches have voted already. Some are asked again as they are, since blur hides print.
    is_clear = is_sample and chances.min() >= sure
    smear_chance = float(expit(scale_estimator(patches[sample[::2]])[:, 2]).min()) if is_clear else 0.0
    if smear_chance < sure:
        smear_chance = _smear_chance(scale_estimator, patches)
    return ScaleEstimate(microns_per_pixel, smear_chance, _misfit(offsets, precisions))


def _may_be_notable(offsets: Array, precisions: Array, patches: int) -> bool:
    # A sample stands for the other patches alone, so its error shrinks as they grow fewer.
    total = precisions.sum() + 1e-9
    error = np.sqrt((1 - len(offsets) / patches) / total)
    return bool(abs(precisions @ offsets) / total + SAMPLE_ERRORS * error >= np.log(NOTABLE_MISFIT))


def _sample(patches: Pixels) -> Array:
    """Spread evenly over what the picture holds, and so seldom on bare glass."""
    if len(patches) < 2 * SAMPLED:
        return np.arange(len(patches))
    contents = np.cumsum(_contents(patches))
    return np.unique(np.searchsorted(contents, (np.arange(SAMPLED) + 0.5) / SAMPLED * contents[-1]))


def _misfit(offsets: Array, precisions: Array) -> float:
    return float(np.exp(abs(precisions @ offsets) / (precisions.sum() + USUAL_PRECISION)))


def _smear_chance(scale_estimator: ScaleEstimator, patches: Pixels) -> float:
    return float(np.average(expit(scale_estimator(patches)[:, 2]), weights=_contents(patches)))


def _contents(patches: Pixels) -> list[float]:
    """Bare glass looks like blank paper, so each patch counts by its contrast."""
    return [cv2.meanStdDev(patch)[1].mean() + 1e-3 for patch in patches]


def _offsets(scale_estimator: ScaleEstimator, patches: Pixels, is_field: bool) -> tuple[Array, Array, Array]:
    """For each patch: the log of its misfit, that figure's precision, and the chance that it is a smear."""
    if is_field:
        patches = np.stack([cv2.GaussianBlur(patch, (0, 0), SOFTENING) for patch in patches])
    offsets, log_precisions, smear_logits = scale_estimator(patches).T
    chances = expit(smear_logits)
    return offsets + SOFTENING_OFFSET * is_field, np.exp(log_precisions) * chances, chances


def _patches(balanced: Pixels, microns_per_pixel: float) -> Pixels:
    side = round(PATCH * WORKING_SCALE / microns_per_pixel)
    axes = []
    for length in balanced.shape[1::-1]:
        count = min(MOST_PATCHES_A_SIDE, max(1, round(length / side + 0.2)))
        axes.append(np.linspace(side / 2, length - side / 2, count) if count > 1 else [length / 2])
    centres = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 1, 2)
    return np.stack([resize(cut_windows(balanced, centre, side)[0], PATCH / side) for centre in centres])
