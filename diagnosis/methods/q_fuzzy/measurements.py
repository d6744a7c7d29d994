"""`q-fuzzy`'s 17 features of a nucleus and its cytoplasm. The last, LBP-HF, is 38 of the 54 numbers."""

import cv2
import numpy as np

from diagnosis.cells.masks import CYTOPLASM, NUCLEUS, largest_edge
from diagnosis.cells.morphometry import diameters
from diagnosis.methods.extractors import MaskMeasurements
from diagnosis.methods.parts import Cell
from diagnosis.results import Array, Pixels

GREY_LEVELS = 32  # for the co-occurrence matrix
LUMA = np.array([299, 587, 114], np.float32)  # whole numbers, so that equal colours stay exactly equal
AROUND = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
# The uniform patterns: a row for each number of ones, and a column for each turn.
UNIFORM = np.array([[(2**ones - 1) * 257 >> turn & 255 for turn in range(8)] for ones in range(1, 8)])


class Measurements(MaskMeasurements):
    def measure(self, cell: Cell, mask: Pixels) -> list[float]:
        """Lengths are in µm. Counts and textures depend on the scale, so compare cells at one scale only."""
        left, top, width, height = cv2.boundingRect(mask)
        box = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
        mask, grey, step = mask[box], cell.pixels[box] @ LUMA / 1000, cell.microns_per_pixel
        nucleus, whole = mask == NUCLEUS, mask > 0
        cytoplasm = mask == CYTOPLASM if (mask == CYTOPLASM).any() else nucleus
        neighbours = _neighbours(grey)
        peaks, pits = grey > neighbours.max(axis=0), grey < neighbours.min(axis=0)
        edge, area, cell_area = largest_edge(nucleus), nucleus.sum(), whole.sum()
        major, minor = diameters(edge)
        return [
            *(area * step**2, major * step, minor * step, minor / major),
            *(cv2.arcLength(edge, True) * step, area / (np.pi / 4 * major**2)),
            *(peaks[nucleus].sum(), pits[nucleus].sum(), _homogeneity(grey, nucleus), grey[nucleus].mean()),
            *(peaks[cytoplasm].sum(), pits[cytoplasm].sum(), grey[cytoplasm].mean()),
            *(cell_area * step**2, cv2.arcLength(largest_edge(whole), True) ** 2 / cell_area),
            area / cell_area,
            *lbp_hf(grey, whole),
        ]


def lbp_hf(grey: Array, region: Array) -> Array:
    """Ahonen and others (2009). A turn shifts each row of the histogram, which a spectrum ignores."""
    rises = _neighbours(grey)[:, region] - grey[region]
    # The diagonal samples lie on the unit circle, between four pixels.
    near = np.float32(np.sqrt(0.5))
    sides = rises[::2] + np.roll(rises[::2], -1, axis=0)
    rises[1::2] = near**2 * rises[1::2] + near * (1 - near) * sides
    codes = np.packbits(rises >= 0, axis=0, bitorder="little")[0]
    histogram = np.bincount(codes, minlength=256) / len(codes)
    zeros, ones, rows = histogram[0], histogram[255], histogram[UNIFORM]
    return np.array([*np.abs(np.fft.rfft(rows)).ravel(), zeros, ones, 1 - zeros - ones - rows.sum()])


def _neighbours(image: Array) -> Array:
    padded, (height, width) = np.pad(image, 1, mode="edge"), image.shape
    return np.stack([padded[1 + y : 1 + y + height, 1 + x : 1 + x + width] for y, x in AROUND])


def _homogeneity(grey: Array, region: Array) -> float:
    """The sum over the co-occurrence matrix is this mean over neighbouring pairs."""
    levels = grey // (256 / GREY_LEVELS)
    both = _neighbours(np.pad(region, 1))[:, 1:-1, 1:-1][:, region]
    steps = np.abs(_neighbours(levels)[:, region] - levels[region])[both]
    return float(np.mean(1 / (1 + steps))) if len(steps) else 1.0
