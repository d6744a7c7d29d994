"""The measurements of a region that every method's features are built from."""

import cv2
import numpy as np
import scipy

from diagnosis.results import Array


def sizes(area: float, cell_area: float) -> list[float]:
    """The nucleus's and the cell's areas in the forms that a classifier needs. The last is the N:C ratio."""
    return [np.log(area), np.sqrt(area), np.log(cell_area), np.log(area / cell_area), area / cell_area]


def optical_density(values: Array, white: float) -> Array:
    return -np.log((values + 4) / (white + 4))


def ring_around(region: Array, reach: int) -> Array:
    return cv2.dilate(region.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool) & ~region


def roundness(edge: Array) -> float:
    return min(1.0, 4 * np.pi * cv2.contourArea(edge) / max(cv2.arcLength(edge, True), 1) ** 2)


def elongation(region: Array) -> float:
    """From 0 for a disc to 1 for a line."""
    moments = cv2.moments(region.view(np.uint8))
    spread = np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    return float(spread / (moments["mu20"] + moments["mu02"] + 1))


def diameters(edge: Array) -> tuple[float, float]:
    """The longest diameter, and the width across it. An edge runs through pixel centres, so each gains 1."""
    corners = cv2.convexHull(edge)[:, 0].astype(float)
    distances = scipy.spatial.distance.cdist(corners, corners)
    start, end = corners[list(np.unravel_index(distances.argmax(), distances.shape))]
    x, y = (end - start) / max(distances.max(), 1)
    return distances.max() + 1, np.ptp(corners @ (-y, x)) + 1
