"""Why an image cannot be judged. Each check gives a sentence for the reader, or None."""

import cv2
import numpy as np

from diagnosis.imaging.eyepiece import find_eyepiece
from diagnosis.imaging.preparation import (
    FIELD_CAST,
    GLASS,
    channel_extremes,
    find_surround,
    glass_colour,
    is_wide,
    resize,
    thumbnail,
    whiten,
    without_eyepiece,
)
from diagnosis.results import Array, Pixels

SMALLEST_SIDE = 16  # pixels
DARKEST_GLASS = 45  # of 255
LEAST_CONTRAST = 0.04  # as a share of the glass's brightness
COARSEST_SCALE = 1.2  # µm a pixel: a normal nucleus is then 6 pixels wide
LARGEST_MISFIT = 1.6  # smears differ, but their cells not by this many times
LARGEST_AREA = 6.0  # mm²
LEAST_SMEAR_CHANCE = 0.7
LEAST_SMEAR_CHANCE_IN_COMPANY = 0.25  # if most pictures of its case from the same camera pass
# A field nearly always shows some bare glass and a photograph does not, so one with none must convince.
LEAST_GLASS, LEAST_CHANCE_WITHOUT_GLASS = 0.09, 0.995
LARGEST_WITHOUT_GLASS = 400  # pixels a side; a smaller image may be all cytoplasm
WIDEST_EDGE = 1.2  # µm
# A tight crop has few edges to measure, so a softer one is still judged, though never as NILM.
WIDEST_EDGE_IN_CROP = 1.8
EDGE_REACH = 12  # working pixels: how far the measure of focus feels an edge

NO_CELLS = "No epithelial cells were found."


def fault_in_pixels(pixels: Pixels, small: Pixels | None = None) -> str | None:
    if min(pixels.shape[:2]) < SMALLEST_SIDE:
        return f"The image is too small to hold a cell: under {SMALLEST_SIDE} pixels a side."
    small, _ = _view(pixels, small)
    glass = glass_colour(small)
    if glass.max() < DARKEST_GLASS:
        return "The image is too dark. Check the lamp and the exposure."
    if _contrast(small) < LEAST_CONTRAST * glass.max():
        return "The image is blank: it shows no cells."
    # A tinted monochrome picture loses its colour once it is balanced.
    balanced = whiten(small, glass, FIELD_CAST)
    if (surround := find_surround(small, glass)) is not None:
        balanced[surround > 0] = GLASS
    if (is_wide(pixels) and _is_grey(balanced, within=5)) or _is_grey(small, within=2):
        return "The image has no colour: it is greyscale, or a document. The stain's colours are needed."
    return None


def fault_in_scale(pixels: Pixels, microns_per_pixel: float) -> str | None:
    if microns_per_pixel > COARSEST_SCALE:
        return (
            f"The magnification is too low to judge nuclei: {microns_per_pixel:.2g} µm a pixel, "
            f"and the limit is {COARSEST_SCALE}. Use a stronger objective, or correct the scale."
        )
    area = pixels.shape[0] * pixels.shape[1] * microns_per_pixel**2 / 1e6
    if area > LARGEST_AREA:
        return f"The image covers {area:.1f} mm², and the limit for one field is {LARGEST_AREA:g} mm²."
    if min(pixels.shape[:2]) * microns_per_pixel < 4:
        return "At this scale the image is smaller than a nucleus. Check the scale."
    return None


def least_smear_chance(pixels: Pixels, small: Pixels, inside: Array | None = None) -> float:
    dimmest = np.floor(0.88 * glass_colour(small)) + 1
    glass = np.mean(cv2.inRange(small, dimmest, np.full_like(dimmest, 255))[inside] > 0)
    lacks_glass = glass < LEAST_GLASS and max(pixels.shape[:2]) > LARGEST_WITHOUT_GLASS
    return LEAST_CHANCE_WITHOUT_GLASS if lacks_glass else LEAST_SMEAR_CHANCE


def fault_in_subject(pixels: Pixels, smear_chance: float, small: Pixels) -> str | None:
    if smear_chance < LEAST_CHANCE_WITHOUT_GLASS and smear_chance < least_smear_chance(
        pixels, *_view(pixels, small)
    ):
        return "The image does not look like a Pap smear. It may be a document or a photograph."
    return None


def fault_in_focus(edge: float, is_crop: bool) -> str | None:
    return "The image is out of focus." if edge > (WIDEST_EDGE_IN_CROP if is_crop else WIDEST_EDGE) else None


def judged_for_focus(pixels: Pixels, small: Pixels, working: Pixels) -> Array | None:
    """The working pixels that lie well away from a surround, whose own edge says nothing of the cells."""
    if not is_wide(pixels):
        return None
    if eyepiece := find_eyepiece(small):
        return eyepiece.inside(working.shape, EDGE_REACH)
    if (surround := find_surround(small, glass_colour(small))) is None:
        return None
    reach = np.ones((2 * EDGE_REACH + 1,) * 2, np.uint8)
    return cv2.dilate(cv2.resize(surround, working.shape[1::-1]), reach) == 0


def unjudged_share(pixels: Pixels, small: Pixels) -> float:
    eyepiece = find_eyepiece(small) if is_wide(pixels) else None
    return eyepiece.lit_outside(small) if eyepiece else 0.0


def _view(pixels: Pixels, small: Pixels | None) -> tuple[Pixels, Array]:
    """The thumbnail without any eyepiece, and which of its pixels show the specimen."""
    small = thumbnail(pixels) if small is None else small
    if is_wide(pixels) and (eyepiece := find_eyepiece(small)):
        return without_eyepiece(small, small, eyepiece), eyepiece.inside(small.shape)
    return small, np.ones(small.shape[:2], bool)


def _contrast(small: Pixels) -> float:
    """How far any detail stands out from its surroundings."""
    smooth = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 1)
    around = cv2.resize(cv2.GaussianBlur(resize(smooth, 1 / 4), (0, 0), 3), smooth.shape[1::-1])
    return cv2.norm(smooth, around, cv2.NORM_INF)


def _is_grey(pixels: Pixels, within: int) -> bool:
    weakest, strongest = channel_extremes(pixels)
    return bool(np.mean(strongest - weakest > within) <= 0.001)
