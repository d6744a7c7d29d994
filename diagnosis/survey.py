"""A first look at a whole image: its scale, and whether it shows a smear at all."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from diagnosis.preparation import WORKING_SCALE, cut_windows, resize
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL, Array, Pixels
from diagnosis.runtime import Networks

PATCH = 112
MOST_PATCHES_A_SIDE = 7
# Most cameras on a 40x objective are near this. It matters only when a picture says little.
USUAL_SCALE, USUAL_PRECISION = 0.25, 1 / 0.5**2
ROUNDS, SETTLED = 6, 0.01
# The surveyor takes a sharp picture for a wide one, so fields are softened alike before it looks. That
# shifts its answer by a constant, which was measured on the calibration fold.
SOFTENING, SOFTENING_OFFSET = 0.8, 0.08

Surveyor = Callable[[Pixels], Array]


@dataclass(frozen=True)
class Survey:
    microns_per_pixel: float
    smear_chance: float
    misfit: float  # how many times too large or too small the cells look at this scale


def survey(networks: Networks, balanced: Pixels, microns_per_pixel: float | None = None) -> Survey:
    """With no scale given, it zooms until the cells look their usual size."""
    # Every later step hangs on an estimate, so it is not left to rounding.
    surveyor = networks.survey if microns_per_pixel else networks.in_floats.survey
    guess = microns_per_pixel or USUAL_SCALE
    for _ in range(ROUNDS):
        patches = _patches(balanced, guess)
        offsets, precisions = _offsets(surveyor, patches)
        misfit = float(np.exp(abs(precisions @ offsets) / (precisions.sum() + USUAL_PRECISION)))
        if microns_per_pixel:
            break
        pull = precisions @ offsets + USUAL_PRECISION * np.log(USUAL_SCALE / guess)
        step = pull / (precisions.sum() + USUAL_PRECISION)
        guess = float(np.clip(guess * np.exp(step), MIN_MICRONS_PER_PIXEL, MAX_MICRONS_PER_PIXEL))
        if abs(step) < SETTLED:
            break
    # Bare glass looks the same in a smear and on a page, so patches count by what they hold.
    contents = [cv2.meanStdDev(patch)[1].mean() + 1e-3 for patch in patches]
    return Survey(guess, float(np.average(expit(surveyor(patches)[:, 2]), weights=contents)), misfit)


def _offsets(surveyor: Surveyor, patches: Pixels) -> tuple[Array, Array]:
    is_field = len(patches) > 2
    if is_field:
        patches = np.stack([cv2.GaussianBlur(patch, (0, 0), SOFTENING) for patch in patches])
    offsets, log_precisions, smear_logits = surveyor(patches).T
    return offsets + SOFTENING_OFFSET * is_field, np.exp(log_precisions) * expit(smear_logits)


def _patches(balanced: Pixels, microns_per_pixel: float) -> Pixels:
    side = round(PATCH * WORKING_SCALE / microns_per_pixel)
    axes = []
    for length in balanced.shape[1::-1]:
        count = min(MOST_PATCHES_A_SIDE, max(1, round(length / side + 0.2)))
        axes.append(np.linspace(side / 2, length - side / 2, count) if count > 1 else [length / 2])
    centres = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 1, 2)
    return np.stack([resize(cut_windows(balanced, centre, side)[0], PATCH / side) for centre in centres])
