"""A cell's shape and stain from its mask, mostly as logarithms, so that a ratio is a difference."""

from collections.abc import Sequence

import cv2
import numpy as np

from diagnosis.datasets.specimen import NUCLEUS
from diagnosis.methods.parts import Cell, Describer, quietly
from diagnosis.preparation import resize
from diagnosis.progress import Progress
from diagnosis.results import Array

SHAPE_COUNT, STAIN_COUNT = 14, 24
SCALE = 0.25  # µm a pixel
GRAINS = (0.7, 1.4, 2.8, 5.6)  # pixels


class Morphometry(Describer):
    needs_masks = True

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        rows = np.empty((len(cells), SHAPE_COUNT + STAIN_COUNT), np.float32)
        for index, cell in enumerate(cells):
            progress("Measuring shape and stain", index / len(cells))
            if cell.mask is None or not (cell.mask == NUCLEUS).any():
                raise ValueError("The extended features need a mask with a nucleus for every cell.")
            factor = cell.microns_per_pixel / SCALE
            covers = [
                resize(part.astype(np.float32), factor) for part in (cell.mask == NUCLEUS, cell.mask > 0)
            ]
            nucleus, whole = (cover >= cover.max() / 2 for cover in covers)
            whole |= nucleus
            rows[index] = [*_shape(nucleus, whole), *_stain(resize(cell.pixels, factor), nucleus, whole)]
        return rows


def _shape(nucleus: Array, whole: Array) -> list[float]:
    area, cell_area = nucleus.sum(), whole.sum()
    (centre, *inner), (cell_centre, *outer) = _form(nucleus), _form(whole)
    depth = cv2.distanceTransform(np.pad(whole, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return [
        np.log(area),
        np.sqrt(area) * SCALE,
        np.log(cell_area),
        np.log(cell_area - area + 50),
        np.log(area / cell_area),
        area / cell_area,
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
    density = -np.log((pixels.astype(np.float32) + 4) / 264)
    grey = density.mean(axis=2)
    grown = cv2.dilate(nucleus.view(np.uint8), np.ones((9, 9), np.uint8)).view(bool)
    shrunk = cv2.erode(nucleus.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    core, ring, cytoplasm = (
        region if region.any() else whole for region in (shrunk, grown & ~nucleus, whole & ~nucleus)
    )
    inner, outer = grey[nucleus].mean(), grey[cytoplasm].mean()
    blurred = [grey, *(cv2.GaussianBlur(grey, (0, 0), grain) for grain in GRAINS)]
    bands = [np.abs(fine - coarse) for fine, coarse in zip(blurred, blurred[1:], strict=False)]
    sizes = [inner, outer, inner / outer, grey[ring].mean() / outer, grey[core].mean() / inner]
    sizes += [inner * nucleus.sum(), grey[core].std() / inner, grey[cytoplasm].std() / outer]
    sizes += [band[region].mean() for band in bands for region in (core, cytoplasm)]
    sizes += [bands[2][nucleus & ~shrunk].mean() if (nucleus & ~shrunk).any() else 0]
    standard = (grey[core] - grey[core].mean()) / (grey[core].std() + 1e-3)
    return [
        *np.log(np.array(sizes) + 1e-3),
        np.mean(standard**3),
        *density[nucleus].mean(axis=0) / inner,
        *density[cytoplasm].mean(axis=0) / outer,
    ]
