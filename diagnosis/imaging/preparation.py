"""Brings any camera's picture to what the networks expect: white glass, at one physical scale."""

import cv2
import numpy as np

from diagnosis.imaging.eyepiece import Eyepiece, find_eyepiece
from diagnosis.results import Array, Pixels

WORKING_SCALE = 0.5  # µm a pixel
GLASS = (255, 255, 255)
CELL_WINDOW = 64  # pixels that the classifiers see around a nucleus
OUTLINE_WINDOW = 128  # wide enough for a whole superficial cell
THUMBNAIL = 384

# How far one channel's gain may stray from the others', as a logarithm. A tight crop may show no
# glass at all, and its brightest colour is then stain, which must stay.
FIELD_CAST, CROP_CAST = 0.8, 0.12
SMALLEST_FIELD = 480  # pixels along the longer side, for when the scale is not known yet
LARGEST_CROP = 100  # µm a side: more than the largest squamous cell


def thumbnail(pixels: Array) -> Array:
    # Halving is several times as fast as any other reduction.
    while max(pixels.shape[:2]) >= 2 * THUMBNAIL and min(pixels.shape[:2]) > 1:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return resize(pixels, min(1.0, THUMBNAIL / max(pixels.shape[:2])))


def resize(pixels: Array, factor: float) -> Array:
    height, width = pixels.shape[:2]
    size = (max(1, round(width * factor)), max(1, round(height * factor)))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def glass_colour(pixels: Array) -> Array:
    """The colour of the brightest few pixels."""
    colours = pixels.reshape(1, -1, 3).astype(np.float32)
    brightness = cv2.transform(colours, np.ones((1, 3)))
    return np.array(cv2.mean(colours, top_share(brightness, 0.04).view(np.uint8))[:3], np.float32)


def top_share(values: Array, share: float) -> Array:
    """Which values are among the highest."""
    rank = int(np.ceil((1 - share) * (values.size - 1)))
    return values >= np.partition(values, rank, axis=None)[rank]


def channel_extremes(pixels: Pixels) -> tuple[Array, Array]:
    """Each pixel's weakest and strongest channel. NumPy is slow along so short an axis."""
    red, green, blue = cv2.split(pixels)
    return np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)


def whiten(pixels: Pixels, glass: Array, most_cast: float) -> Pixels:
    level = np.log(np.maximum(glass, 1))
    level = np.maximum(level, level.max() - 2 * most_cast)
    return cv2.transform(pixels, np.diag(250 / np.exp(level))).astype(np.uint8, copy=False)


def balance(pixels: Pixels, microns_per_pixel: float = 0, small: Pixels | None = None) -> Pixels:
    """Removes the lamp's colour and an eyepiece's dim rim, and paints what surrounds the view as glass.

    A caller that has the thumbnail already gives it as `small`.
    """
    small = thumbnail(pixels) if small is None else small
    is_field = is_wide(pixels, microns_per_pixel)
    if is_field and (eyepiece := find_eyepiece(small)):
        pixels, small = (without_eyepiece(one, small, eyepiece) for one in (pixels, small))
    return balance_plain(pixels, small, is_field)


def balance_plain(pixels: Pixels, small: Pixels, is_field: bool) -> Pixels:
    """The same where there is no eyepiece, as in a scanner."""
    glass = glass_colour(small)
    balanced = whiten(pixels, glass, FIELD_CAST if is_field else CROP_CAST)
    surround = find_surround(small, glass) if is_field else None
    if surround is not None:
        balanced[cv2.resize(surround, pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR) > 0] = GLASS
    return balanced


def without_eyepiece(pixels: Pixels, small: Pixels, eyepiece: Eyepiece) -> Pixels:
    """The picture as a camera would give it: evenly lit, with bare glass in place of the surround."""
    glass = glass_colour(eyepiece.evenly_lit(small)[eyepiece.inside(small.shape)])
    painted = np.empty_like(pixels)
    painted[:] = np.broadcast_to(glass.round().astype(np.uint8), pixels.shape[1:]).copy()
    cv2.copyTo(eyepiece.evenly_lit(pixels), eyepiece.inside(pixels.shape).view(np.uint8), painted)
    return painted


def cut_to_view(balanced: Pixels, small: Pixels) -> Pixels:
    """Without the margins beyond an eyepiece's circle, so that samples of the picture fall on the smear."""
    if not (is_wide(balanced) and (eyepiece := find_eyepiece(small))):
        return balanced
    inside = eyepiece.inside(small.shape).view(np.uint8)
    left, top, width, height = (
        round(n * balanced.shape[1] / small.shape[1]) for n in cv2.boundingRect(inside)
    )
    return balanced[top : top + height, left : left + width]


def is_wide(pixels: Pixels, microns_per_pixel: float = 0) -> bool:
    side = max(pixels.shape[:2])
    return side >= SMALLEST_FIELD or side * microns_per_pixel > LARGEST_CROP


def to_working(pixels: Pixels, microns_per_pixel: float) -> Pixels:
    return resize(balance(pixels, microns_per_pixel), microns_per_pixel / WORKING_SCALE)


def find_surround(small: Pixels, glass: Array) -> Array | None:
    """Black that fills at least two corners. A dark clump of cells is neither so black nor so even."""
    black = (channel_extremes(small)[1] < 0.16 * glass.max()).astype(np.uint8)
    if not black[[0, 0, -1, -1], [0, -1, 0, -1]].any():
        return None
    black = cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    _, regions = cv2.connectedComponents(black)
    corners = regions[[0, 0, -1, -1], [0, -1, 0, -1]]
    if np.count_nonzero(corners) < 2:
        return None
    surround = np.isin(regions, corners[corners > 0]).astype(np.uint8) * 255
    return cv2.dilate(surround, np.ones((5, 5), np.uint8))


def cut_windows(working: Pixels, points: Array, size: int) -> Pixels:
    """A square around each point. What lies beyond the image is glass."""
    windows = np.full((len(points), size, size, 3), GLASS[0], np.uint8)
    height, width = working.shape[:2]
    for window, (left, top) in zip(windows, window_corners(points, size), strict=True):
        x0, y0 = max(left, 0), max(top, 0)
        x1, y1 = max(x0, min(left + size, width)), max(y0, min(top + size, height))
        window[y0 - top : y1 - top, x0 - left : x1 - left] = working[y0:y1, x0:x1]
    return windows


def window_corners(points: Array, size: int) -> Array:
    return np.floor(points).astype(int) + 1 - size // 2


def pad_with_glass(pixels: Pixels, multiple: int, least: int) -> tuple[Pixels, Array]:
    """Centres the image on glass of a size that a network takes. Also gives its offset, as x and y."""
    size = np.array(pixels.shape[:2])
    spare = np.maximum(-(-size // multiple) * multiple, least) - size
    before = spare // 2
    padding = [*zip(before, spare - before, strict=True), (0, 0)]
    return np.pad(pixels, padding, constant_values=GLASS[0]), before[::-1]
