"""Reading the scale off a picture of a stage micrometer."""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy  # It loads `signal` only on use, which takes most of a second.

from diagnosis.results import Array, Pixels

FEWEST_LINES = 10
BANDS = 60
FAINTEST_LINE = 12  # of 255
EVENNESS = 0.12  # how far a gap may be from the usual one, as a share of it


@dataclass(frozen=True)
class Ruler:
    lines: list[tuple[float, float]]  # A point on each, in order, in the picture's pixels.
    pixels_apart: float


def find_ruler(pixels: Pixels) -> Ruler | None:
    """The longest run of evenly spaced dark lines, at any angle."""
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (0, 0), 1)
    slant = _slant(grey)
    found = [ruler for turn in (0, 90) if (ruler := _across(grey, slant + turn))]
    return max(found, key=lambda ruler: len(ruler.lines), default=None)


def _slant(grey: Array) -> float:
    """In degrees. The lines, and any baseline square to them, all vote for one angle modulo 90."""
    smooth = cv2.GaussianBlur(grey, (0, 0), 1.5)
    slope = cv2.Scharr(smooth, cv2.CV_32F, 1, 0) + 1j * cv2.Scharr(smooth, cv2.CV_32F, 0, 1)
    return float(np.degrees(np.angle(np.sum(slope**4))) / 4)


def _across(grey: Array, degrees: float) -> Ruler | None:
    """Every fifth and tenth line is longer, so the band with the most lines has the finest divisions."""
    height, width = grey.shape
    side = int(np.hypot(width, height))
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    turn[:, 2] += (side - width) / 2, (side - height) / 2
    upright = cv2.warpAffine(grey, turn, (side, side), borderValue=(float(np.median(grey)),))
    bands = cv2.resize(upright.astype(np.float32), (side, BANDS), interpolation=cv2.INTER_AREA)
    runs = [_even_run(profile) for profile in bands]
    fullest = [band for band, run in enumerate(runs) if len(run) == max(map(len, runs))]
    places = runs[band := fullest[len(fullest) // 2]]
    if len(places) < FEWEST_LINES:
        return None
    points = np.stack([places, np.full(len(places), (band + 0.5) * side / BANDS), np.ones(len(places))])
    lines = (cv2.invertAffineTransform(turn) @ points).T
    return Ruler([(float(x), float(y)) for x, y in lines], np.polyfit(range(len(places)), places, 1)[0])


def _even_run(profile: Array) -> Array:
    peaks, found = scipy.signal.find_peaks(-profile, prominence=FAINTEST_LINE, width=0)
    if len(peaks) < FEWEST_LINES:
        return np.empty(0)
    clear = found["prominences"] >= 0.4 * np.percentile(found["prominences"], 75)
    places = ((found["left_ips"] + found["right_ips"]) / 2)[clear]
    gaps = np.diff(places)
    uneven = np.abs(gaps / np.median(gaps) - 1) > EVENNESS
    return max(np.split(places, np.flatnonzero(uneven) + 1), key=len)
