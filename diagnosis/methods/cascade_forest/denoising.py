"""The adaptive weighted mean filter of Zhang and Li (2014), against salt-and-pepper noise."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diagnosis.results import Array, Pixels

WIDEST = 4  # the radius at which a window stops growing


def adaptive_weighted_mean(pixels: Pixels) -> Pixels:
    return np.dstack([_filtered(np.ascontiguousarray(pixels[..., channel])) for channel in range(3)])


def _filtered(plane: Array) -> Array:
    """A window grows until its extremes settle. A pixel that is one of them gets the mean of the rest."""
    result, padded = plane.copy(), np.pad(plane, WIDEST, mode="reflect")
    (low, high), undecided = _extremes(plane, 1), np.ones(plane.shape, bool)
    for radius in range(1, WIDEST + 1):
        undecided &= (plane == low) | (plane == high)
        next_low, next_high = _extremes(plane, radius + 1)
        settled = ((low == next_low) & (high == next_high)) | (radius == WIDEST)
        y, x = np.nonzero(undecided & settled & (high - low > 1))
        side, margin = 2 * radius + 1, WIDEST - radius
        windows = sliding_window_view(padded, (side, side))[y + margin, x + margin].reshape(-1, side**2)
        between = (windows > low[y, x, None]) & (windows < high[y, x, None])
        counts = between.sum(axis=1)
        y, x, sums = (column[counts > 0] for column in (y, x, (windows * between).sum(axis=1)))
        result[y, x], undecided[y, x] = np.rint(sums / counts[counts > 0]), False
        low, high = next_low, next_high
    return result


def _extremes(plane: Array, radius: int) -> tuple[Array, Array]:
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.erode(plane, square), cv2.dilate(plane, square)
