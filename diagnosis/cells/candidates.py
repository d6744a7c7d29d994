"""Finds the places in a working image that may be epithelial nuclei."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from diagnosis.imaging.preparation import WORKING_SCALE, pad_with_glass
from diagnosis.results import Array, Pixels

STRIDE = 4  # working pixels to one of the heat map's
TILE, MARGIN = 1024, 64
CANDIDATE_HEAT = 0.15
CLOSEST_NUCLEI = 4.5 / WORKING_SCALE

Detect = Callable[[Pixels], Array]  # a batch of images to a batch of logit maps


def find_candidates(detect: Detect, working: Pixels, least: float = CANDIDATE_HEAT) -> tuple[Array, Array]:
    """Peaks of the heat map as x and y, and their heat, hottest first."""
    padded, offset = pad_with_glass(working, 16, 128)
    heat = cv2.GaussianBlur(_heat_map(detect, padded), (3, 3), 0.6)
    rows, columns = np.nonzero((heat == cv2.dilate(heat, np.ones((3, 3), np.uint8))) & (heat >= least))
    # The centre of mass around a peak places it more finely than the map's grid.
    mass = cv2.blur(heat, (3, 3)) * 9
    shifts = [cv2.filter2D(heat, -1, kernel) for kernel in _SHIFT_KERNELS]
    fine = np.column_stack([shift[rows, columns] / mass[rows, columns] for shift in shifts])
    points = (np.column_stack([columns, rows]) + 2 * fine) * STRIDE + (STRIDE - 1) / 2 - offset
    limit = np.array(working.shape[1::-1]) - 1
    inside = ((points > -STRIDE) & (points < limit + STRIDE)).all(axis=1)
    points, heats = np.clip(points[inside], 0, limit), heat[rows, columns][inside]
    order = np.argsort(-heats, kind="stable")
    kept = order[spread_out(points[order], CLOSEST_NUCLEI)]
    return points[kept], heats[kept]


_SHIFT_KERNELS = [kernel.astype(np.float32) for kernel in np.meshgrid([-1, 0, 1], [-1, 0, 1])]


def spread_out(points: Array, distance: float) -> Array:
    """Which points stay, if each gives way to an earlier one that is too near."""
    kept = np.ones(len(points), bool)
    for earlier, later in sorted(KDTree(points).query_pairs(distance)):
        kept[later] &= not kept[earlier]
    return kept


def _heat_map(detect: Detect, padded: Pixels) -> Array:
    """Tile by tile, so that a large image needs little memory."""
    height, width = padded.shape[:2]
    heat = np.empty((height // STRIDE, width // STRIDE), np.float32)
    for top in range(0, height, TILE):
        for left in range(0, width, TILE):
            above, beside = min(top, MARGIN), min(left, MARGIN)
            tile = padded[top - above : top + TILE + MARGIN, left - beside : left + TILE + MARGIN]
            logits = detect(tile[None])[0, above // STRIDE :, beside // STRIDE :]
            target = heat[top // STRIDE : (top + TILE) // STRIDE, left // STRIDE : (left + TILE) // STRIDE]
            target[:] = expit(logits[: target.shape[0], : target.shape[1]])
    return heat
