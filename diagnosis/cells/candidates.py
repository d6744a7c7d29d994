"""Finds the places in a working image that may be epithelial nuclei."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from scipy.special import expit

from diagnosis.imaging.preparation import WORKING_SCALE, channel_extremes, pad_with_glass
from diagnosis.results import Array, Pixels

STRIDE = 4  # working pixels to one of the heat map's
TILE, MARGIN = 1024, 32
GRID = 16  # The detector halves its input four times.
PALEST_NUCLEUS = 225  # In its darkest channel, where glass is 250.
CANDIDATE_HEAT = 0.15
CLOSEST_NUCLEI = 4.5 / WORKING_SCALE

Detect = Callable[[Pixels], Array]  # a batch of images to a batch of logit maps


def find_candidates(
    detect: Detect, working: Pixels, least: float = CANDIDATE_HEAT, within: Array | None = None
) -> tuple[Array, Array]:
    """Peaks of the heat map as x and y, and their heat, hottest first. `within` is two corners of a box."""
    padded, offset = pad_with_glass(working, GRID, 128)
    heat = cv2.GaussianBlur(
        _heat_map(detect, padded, None if within is None else within + offset), (3, 3), 0.6
    )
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
    if within is not None:
        kept = kept[((points[kept] >= within[0]) & (points[kept] <= within[1])).all(axis=1)]
    return points[kept], heats[kept]


_SHIFT_KERNELS = [kernel.astype(np.float32) for kernel in np.meshgrid([-1, 0, 1], [-1, 0, 1])]


def spread_out(points: Array, distance: float) -> Array:
    """Which points stay, if each gives way to an earlier one that is too near."""
    kept, places = np.ones(len(points), bool), points @ [1, 1j]
    # SciPy's tree takes longer to import than this takes on the fullest field.
    for index, place in enumerate(places):
        if kept[index]:
            kept[index + 1 :] &= abs(places[index + 1 :] - place) > distance
    return kept


def _heat_map(detect: Detect, padded: Pixels, within: Array | None) -> Array:
    """Tile by tile, so that a large image needs little memory."""
    heat = np.zeros(np.array(padded.shape[:2]) // STRIDE, np.float32)

    def with_margin(edges: Array) -> Pixels:
        left, top, right, bottom = edges
        return padded[max(top - MARGIN, 0) : bottom + MARGIN, max(left - MARGIN, 0) : right + MARGIN]

    # The largest first, so that the others fit in the memory that it took.
    for edges in sorted(_tiles(padded, within), key=lambda edges: -with_margin(edges).size):
        left, top, right, bottom = edges
        above, beside = min(top, MARGIN), min(left, MARGIN)
        logits = detect(with_margin(edges)[None])[0, above // STRIDE :, beside // STRIDE :]
        target = heat[top // STRIDE : bottom // STRIDE, left // STRIDE : right // STRIDE]
        target[:] = expit(logits[: target.shape[0], : target.shape[1]])
    return heat


def _tiles(padded: Pixels, within: Array | None) -> Iterator[Array]:
    """Each tile's edges. On a slide they leave out what is not sought, and the bare glass around a smear."""
    whole = np.array([(0, 0), padded.shape[1::-1]])
    start, end = whole if within is None else _on_grid(within, whole)
    for top in range(start[1], end[1], TILE):
        for left in range(start[0], end[0], TILE):
            tile = np.array([(left, top), np.minimum((left + TILE, top + TILE), end)])
            if within is not None:
                stained = channel_extremes(padded[top : tile[1, 1], left : tile[1, 0]])[0] <= PALEST_NUCLEUS
                x, y, width, height = cv2.boundingRect(stained.view(np.uint8))
                if not width:
                    continue
                tile = _on_grid(tile[0] + [(x, y), (x + width, y + height)], tile)
            yield tile.ravel()


def _on_grid(box: Array, limits: Array) -> Array:
    """With room for the whole of a peak at the box's edge."""
    room = 3 * STRIDE
    grown = np.array([np.floor((box[0] - room) / GRID), np.ceil((box[1] + room) / GRID)], int) * GRID
    return np.clip(grown, *limits)
