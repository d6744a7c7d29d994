"""A first look at a whole image: its scale, and whether it shows a smear at all."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from diagnosis.imaging.preparation import WORKING_SCALE, cut_windows, resize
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

ScaleEstimator = Callable[[Pixels], Array]


@dataclass(frozen=True)
class ScaleEstimate:
    microns_per_pixel: float
    smear_chance: float
    misfit: float  # how many times too large or too small the cells look at this scale


def estimate_scale(
    networks: Networks, balanced: Pixels, microns_per_pixel: float | None = None
) -> ScaleEstimate:
    """With no scale given, it zooms until the cells look their usual size."""
    # Every later step depends on the estimate, so it is made in floats.
    scale_estimator = networks.estimate_scale if microns_per_pixel else networks.in_floats.estimate_scale
    guess = microns_per_pixel or USUAL_SCALE
    for _ in range(ROUNDS):
        patches = _patches(balanced, guess)
        offsets, precisions = _offsets(scale_estimator, patches)
        misfit = float(np.exp(abs(precisions @ offsets) / (precisions.sum() + USUAL_PRECISION)))
        if microns_per_pixel:
            break
        pull = precisions @ offsets + USUAL_PRECISION * np.log(USUAL_SCALE / guess)
        step = pull / (precisions.sum() + USUAL_PRECISION)
        guess = float(np.clip(guess * np.exp(step), MIN_MICRONS_PER_PIXEL, MAX_MICRONS_PER_PIXEL))
        if abs(step) < SETTLED:
            break
    # Bare glass looks like blank paper, so each patch is weighted by its contrast.
    contents = [cv2.meanStdDev(patch)[1].mean() + 1e-3 for patch in patches]
    return ScaleEstimate(
        guess, float(np.average(expit(scale_estimator(patches)[:, 2]), weights=contents)), misfit
    )


def _offsets(scale_estimator: ScaleEstimator, patches: Pixels) -> tuple[Array, Array]:
    is_field = len(patches) > 2
    if is_field:
        patches = np.stack([cv2.GaussianBlur(patch, (0, 0), SOFTENING) for patch in patches])
    offsets, log_precisions, smear_logits = scale_estimator(patches).T
    return offsets + SOFTENING_OFFSET * is_field, np.exp(log_precisions) * expit(smear_logits)


def _patches(balanced: Pixels, microns_per_pixel: float) -> Pixels:
    side = round(PATCH * WORKING_SCALE / microns_per_pixel)
    axes = []
    for length in balanced.shape[1::-1]:
        count = min(MOST_PATCHES_A_SIDE, max(1, round(length / side + 0.2)))
        axes.append(np.linspace(side / 2, length - side / 2, count) if count > 1 else [length / 2])
    centres = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 1, 2)
    return np.stack([resize(cut_windows(balanced, centre, side)[0], PATCH / side) for centre in centres])
