"""A cell's mask and its outlines, each from the other."""

from collections.abc import Sequence

import cv2
import numpy as np

from diagnosis.results import Array, Outline, Pixels

CYTOPLASM, NUCLEUS = 1, 2  # The values of a mask. Everything else in it is 0.
SUBPIXEL_BITS = 4


def mask_of(shape: Sequence[int], cytoplasm: Array | Outline, nucleus: Array | Outline) -> Pixels:
    mask = np.zeros(shape[:2], np.uint8)
    for value, outline in ((CYTOPLASM, cytoplasm), (NUCLEUS, nucleus)):
        corners = np.rint(np.array(outline) * 2**SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(mask, [corners], (value,), shift=SUBPIXEL_BITS)
    return mask


def largest_edge(region: Array, approximation: int = cv2.CHAIN_APPROX_SIMPLE) -> Array:
    edges, _ = cv2.findContours(region.astype(np.uint8), cv2.RETR_EXTERNAL, approximation)
    return max(edges, key=cv2.contourArea)


def contains(outline: Array | Outline, x: float, y: float) -> bool:
    return cv2.pointPolygonTest(np.array(outline, np.float32), (float(x), float(y)), False) >= 0


def dice(drawn: Pixels, truth: Pixels) -> list[float]:
    """The overlap of two masks' nuclei, and of their whole cells."""
    pairs = ((drawn == NUCLEUS, truth == NUCLEUS), (drawn > 0, truth > 0))
    return [float(2 * (one & other).sum() / (one.sum() + other.sum())) for one, other in pairs]
