"""A cell's shape and stain from its mask, mostly as logarithms, so that a ratio is a difference."""

import cv2
import numpy as np

from diagnosis.cells.masks import NUCLEUS
from diagnosis.cells.morphometry import optical_density, ring_around, sizes
from diagnosis.imaging.preparation import resize
from diagnosis.methods.extractors import MaskMeasurements
from diagnosis.methods.parts import Cell
from diagnosis.results import Array, Pixels

SHAPE_COUNT, STAIN_COUNT = 14, 24
SCALE = 0.25  # µm a pixel
GRAINS = (0.7, 1.4, 2.8, 5.6)  # pixels


class Morphometry(MaskMeasurements):
    def measure(self, cell: Cell, mask: Pixels) -> list[float]:
        factor = cell.microns_per_pixel / SCALE
        covers = [resize(part.astype(np.float32), factor) for part in (mask == NUCLEUS, mask > 0)]
        nucleus, whole = (cover >= cover.max() / 2 for cover in covers)
        whole |= nucleus
        return [*_shape(nucleus, whole), *_stain(resize(cell.pixels, factor), nucleus, whole)]


def _shape(nucleus: Array, whole: Array) -> list[float]:
    area, cell_area = nucleus.sum(), whole.sum()
    (centre, *inner), (cell_centre, *outer) = _form(nucleus), _form(whole)
    log_area, root, log_cell_area, *ratios = sizes(area, cell_area)
    depth = cv2.distanceTransform(np.pad(whole, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return [
        *(log_area, root * SCALE, log_cell_area, np.log(cell_area - area + 50), *ratios),
        np.hypot(*(centre - cell_centre)) / np.sqrt(cell_area),
        np.log(depth[nucleus].min() + 1),  # the narrowest rim of cytoplasm
        *inner,
        *outer,
    ]


def _form(region: Array) -> tuple[Array, float, float, float]:
    """Its centre, then the logarithms of its elongation, its width, and its share of dents."""
    points = np.argwhere(region)
    narrow, wide = np.sqrt(np.linalg.eigvalsh(np.cov(points.T, bias=True)) + 0.1)
    hull = cv2.fillConvexPoly(
        np.zeros(region.T.shape, np.uint8), cv2.convexHull(points.astype(np.int32)), (1,)
    )
    dents = max(0, 1 - len(points) / np.count_nonzero(hull))
    return points.mean(axis=0), np.log(wide / narrow), np.log(narrow), np.log(dents + 0.02)


def _stain(pixels: Array, nucleus: Array, whole: Array) -> list[float]:
    density = optical_density(pixels.astype(np.float32), white=260)
    grey = density.mean(axis=2)
    shrunk = cv2.erode(nucleus.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    core, ring, cytoplasm = (
        region if region.any() else whole for region in (shrunk, ring_around(nucleus, 4), whole & ~nucleus)
    )
    inner, outer = grey[nucleus].mean(), grey[cytoplasm].mean()
    blurred = [grey, *(cv2.GaussianBlur(grey, (0, 0), grain) for grain in GRAINS)]
    bands = [np.abs(fine - coarse) for fine, coarse in zip(blurred, blurred[1:], strict=False)]
    amounts = [inner, outer, inner / outer, grey[ring].mean() / outer, grey[core].mean() / inner]
    amounts += [inner * nucleus.sum(), grey[core].std() / inner, grey[cytoplasm].std() / outer]
    amounts += [band[region].mean() for band in bands for region in (core, cytoplasm)]
    amounts += [bands[2][nucleus & ~shrunk].mean() if (nucleus & ~shrunk).any() else 0]
    standard = (grey[core] - grey[core].mean()) / (grey[core].std() + 1e-3)
    return [
        *np.log(np.array(amounts) + 1e-3),
        np.mean(standard**3),
        *density[nucleus].mean(axis=0) / inner,
        *density[cytoplasm].mean(axis=0) / outer,
    ]
