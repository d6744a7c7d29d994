"""From the segmenter's maps to one nucleus and one cell, and their measurements."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.cells.masks import largest_edge
from diagnosis.cells.morphometry import elongation, optical_density, ring_around, roundness, sizes
from diagnosis.imaging.preparation import WORKING_SCALE
from diagnosis.results import Array, Measurements, Pixels

SHAPE_COUNT, COLOUR_COUNT = 12, 8
FINER = 4
RING = 3  # pixels around the nucleus
DENSITY = optical_density(np.arange(256, dtype=np.float32), white=255)  # of each pixel value


@dataclass(frozen=True)
class Segmentation:
    nucleus: Array  # corners, in the window's pixels
    cytoplasm: Array
    measurements: Measurements
    shape: Array  # These features carry over between labs.
    colour: Array  # These do not, but they help within one lab.


def outline(window: Pixels, logits: Array) -> Segmentation:
    nucleus, _ = _middle_region(logits[0] > 0, logits[0])
    # Where cells overlap the map is speckled, and an outline that follows it would be too.
    smooth = cv2.GaussianBlur(np.clip(logits[1], -2, 2), (0, 0), 2)
    cell, cell_edge = _middle_region((smooth > 0) | nucleus, smooth, seed=nucleus)
    fine_edge = _fine_edge(nucleus)
    # All that is measured lies in the cell, or in the ring around its nucleus.
    left, top, width, height = cv2.boundingRect(cell_edge)
    box = np.s_[max(top - RING, 0) : top + height + RING, max(left - RING, 0) : left + width + RING]
    window, nucleus, cell = window[box], nucleus[box], cell[box]
    area, cell_area = (np.count_nonzero(mask) * WORKING_SCALE**2 for mask in (nucleus, cell))
    ring = ring_around(nucleus, RING)
    cytoplasm = (cell & ~nucleus) | ring
    densities = cv2.LUT(window, DENSITY)
    grey = cv2.transform(densities, np.full((1, 3), 1 / 3))
    inner, outer = (_mean_colour(densities, mask) for mask in (nucleus, cytoplasm))
    (depth, grain), (outer_depth, outer_grain), (near_depth, _) = (
        [value.item() for value in cv2.meanStdDev(grey, mask=mask.view(np.uint8))]
        for mask in (nucleus, cytoplasm, ring)
    )
    circularity = roundness(fine_edge)
    measurements = Measurements(
        nuclear_area_um2=round(area, 1),
        nc_ratio=round(area / cell_area, 3),
        darkness=round(1 - float(_mean_colour(window, nucleus).mean()) / 255, 3),
        roundness=round(circularity, 3),
    )
    shape = [
        *sizes(area, cell_area),
        *(circularity, elongation(nucleus), elongation(cell)),
        np.log((depth + 0.05) / (outer_depth + 0.05)),
        np.log((near_depth + 0.05) / (outer_depth + 0.05)),  # a koilocyte's halo
        grain / (depth + 0.05),
        outer_grain / (outer_depth + 0.05),
    ]
    colour = [depth, outer_depth, *(inner - depth), *(outer - outer_depth)]
    return Segmentation(
        nucleus=fine_edge,
        cytoplasm=cv2.approxPolyDP(cell_edge, 0.9, closed=True)[:, 0],
        measurements=measurements,
        shape=np.array(shape),
        colour=np.array(colour),
    )


def _mean_colour(image: Array, mask: Array) -> Array:
    return np.array(cv2.mean(image, mask.view(np.uint8))[:3])


def _middle_region(mask: Array, logits: Array, seed: Array | None = None) -> tuple[Array, Array]:
    """The filled region nearest the seed or the middle, and its edge."""
    middle = len(mask) // 2
    near = slice(middle - 8, middle + 8)
    if not mask[near, near].any():
        # The network is unsure everywhere, so its best guess near the middle has to do.
        mask = np.zeros_like(mask)
        mask[near, near] = logits[near, near] >= np.percentile(logits[near, near], 70)
    y, x = (middle, middle) if seed is None else divmod(int(seed.argmax()), seed.shape[1])
    edges, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = max(edges, key=lambda edge: cv2.pointPolygonTest(edge, (float(x), float(y)), True))
    return cv2.fillPoly(np.zeros(mask.shape, np.uint8), [edge], (1,)).view(bool), edge


def _fine_edge(mask: Array) -> Array:
    """A nucleus is a few pixels wide, so an edge through pixel centres would be jagged and too small."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    patch: Array = np.zeros((height + 4, width + 4), np.float32)
    patch[2:-2, 2:-2] = mask[top : top + height, left : left + width]
    patch = cv2.GaussianBlur(cv2.resize(patch, None, fx=FINER, fy=FINER), (0, 0), 0.6 * FINER)
    edge = largest_edge(patch > 0.42 * patch.max(), cv2.CHAIN_APPROX_NONE)
    edge = cv2.approxPolyDP(edge, 0.25 * FINER, closed=True)[:, 0]
    return ((edge + 0.5) / FINER - 0.5 + (left - 2, top - 2)).astype(np.float32)
