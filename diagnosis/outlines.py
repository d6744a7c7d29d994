"""From the segmenter's maps to one nucleus and one cell, and their measurements."""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.preparation import WORKING_SCALE
from diagnosis.results import Array, Measurements, Pixels

SHAPE_COUNT, COLOUR_COUNT = 12, 8
FINER = 4
RING = np.ones((7, 7), np.uint8)
DENSITY = -np.log((np.arange(256, dtype=np.float32) + 4) / 259)  # of each pixel value


@dataclass(frozen=True)
class Outlined:
    nucleus: Array  # corners, in the window's pixels
    cytoplasm: Array
    measurements: Measurements
    shape: Array  # what carries over between labs
    colour: Array  # what does not, though it helps within one


def outline(window: Pixels, logits: Array) -> Outlined:
    nucleus, _ = _middle_region(logits[0] > 0, logits[0])
    # Where cells overlap the map is speckled, and an outline that follows it would be too.
    smooth = cv2.GaussianBlur(np.clip(logits[1], -2, 2), (0, 0), 2)
    cell, cell_edge = _middle_region((smooth > 0) | nucleus, smooth, seed=nucleus)
    fine_edge = _fine_edge(nucleus)
    # All that is measured lies in the cell, or in the ring around its nucleus.
    left, top, width, height = cv2.boundingRect(cell_edge)
    reach = len(RING) // 2
    box = np.s_[max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach]
    window, nucleus, cell = window[box], nucleus[box], cell[box]
    area, cell_area = (np.count_nonzero(mask) * WORKING_SCALE**2 for mask in (nucleus, cell))
    ring = cv2.dilate(nucleus.view(np.uint8), RING).view(bool) & ~nucleus
    cytoplasm = (cell & ~nucleus) | ring
    densities = cv2.LUT(window, DENSITY)
    grey = cv2.transform(densities, np.full((1, 3), 1 / 3))
    inner, outer = (_mean_colour(densities, mask) for mask in (nucleus, cytoplasm))
    (depth, grain), (outer_depth, outer_grain), (near_depth, _) = (
        [value.item() for value in cv2.meanStdDev(grey, mask=mask.view(np.uint8))]
        for mask in (nucleus, cytoplasm, ring)
    )
    roundness = min(1.0, 4 * np.pi * cv2.contourArea(fine_edge) / max(cv2.arcLength(fine_edge, True), 1) ** 2)
    measurements = Measurements(
        nuclear_area_um2=round(area, 1),
        nc_ratio=round(area / cell_area, 3),
        darkness=round(1 - float(_mean_colour(window, nucleus).mean()) / 255, 3),
        roundness=round(roundness, 3),
    )
    shape = [
        np.log(area),
        np.sqrt(area),
        np.log(cell_area),
        np.log(area / cell_area),
        area / cell_area,
        roundness,
        _elongation(nucleus),
        _elongation(cell),
        np.log((depth + 0.05) / (outer_depth + 0.05)),
        np.log((near_depth + 0.05) / (outer_depth + 0.05)),  # a koilocyte's halo
        grain / (depth + 0.05),
        outer_grain / (outer_depth + 0.05),
    ]
    colour = [depth, outer_depth, *(inner - depth), *(outer - outer_depth)]
    return Outlined(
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
    edges, _ = cv2.findContours(
        (patch > 0.42 * patch.max()).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    edge = cv2.approxPolyDP(max(edges, key=cv2.contourArea), 0.25 * FINER, closed=True)[:, 0]
    return ((edge + 0.5) / FINER - 0.5 + (left - 2, top - 2)).astype(np.float32)


def _elongation(mask: Array) -> float:
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    spread = np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    return float(spread / (moments["mu20"] + moments["mu02"] + 1))
