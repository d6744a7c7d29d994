"""A slide is judged in regions of about 1 mm², each on its own, and mapped in sixteenths of a region."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from diagnosis import pipeline, quality
from diagnosis.labels import NORMAL
from diagnosis.model import Model
from diagnosis.preparation import WORKING_SCALE, balance, thumbnail
from diagnosis.results import CellFinding, Pixels
from diagnosis.slides.scan import Box, Scan
from diagnosis.survey import survey

AREA_MICRONS = 236
AREAS_A_SIDE = 4
MARGIN_MICRONS = 40  # of the neighbours, so that a cell on a seam is seen whole
# Two regions place a nucleus a little differently, so both claim a strip and the second gives way.
SEAM_MICRONS = 3
SAME_NUCLEUS_MICRONS = 4.0
GLANCE_SCALE = 4.0  # µm a pixel: the smallest nucleus still darkens one
LEAST_CONTRAST, DIMMEST_GLASS, PALEST_STAIN = 20, 150, 0.9
FOCUS_PIXELS, DETECTOR_GRID = 240, 16  # working pixels
CROWDED = 0.5  # an area's cover

BLURRED, OBSCURED, FOREIGN, FAILED = "blurred", "obscured", "foreign", "failed"
FAULTS = {
    BLURRED: "out of focus",
    OBSCURED: "dark, covered or colourless",
    FOREIGN: "unlike a Pap smear",
    FAILED: "damaged or failed",
}


class Area(NamedTuple):
    """A square that is not bare glass."""

    box: Box
    cover: float  # the share of it that is stained, so that a speck of dust counts for little
    fault: str = ""

    @property
    def may_be_tissue(self) -> bool:
        return self.fault == FOREIGN and self.cover > CROWDED


@dataclass(frozen=True)
class Examined:
    areas: list[Area] = field(default_factory=list)
    cells: list[CellFinding] = field(default_factory=list)
    misfit: float = 1.0


def regions_of(whole: Box, microns_per_pixel: float) -> list[Box]:
    return whole.split(AREAS_A_SIDE * round(AREA_MICRONS / microns_per_pixel))


def examine(model: Model, scan: Scan, region: Box, microns_per_pixel: float) -> Examined:
    areas = _glance(scan, region, microns_per_pixel)
    if all(area.fault for area in areas):
        return Examined(areas)
    window = _window([area.box for area in areas], scan.whole, microns_per_pixel)
    pixels = scan.read(window, WORKING_SCALE / microns_per_pixel)
    small = thumbnail(pixels)
    working = balance(pixels, WORKING_SCALE, small)
    zoom = np.array([window.width, window.height]) / working.shape[1::-1]
    overview = survey(model.networks, working, WORKING_SCALE)
    foreign = quality.fault_in_subject(pixels, overview.smear_chance, small)

    def fault_in(box: Box) -> str:
        left, top = (np.array([box.left - window.left, box.top - window.top]) / zoom).astype(int)
        own = working[top : top + round(box.height / zoom[1]), left : left + round(box.width / zoom[0])]
        return _fault_in_picture(own) or (FOREIGN if foreign else "")

    areas = [area._replace(fault=area.fault or fault_in(area.box)) for area in areas]
    if overview.smear_chance < quality.LEAST_SMEAR_CHANCE and any(area.may_be_tissue for area in areas):
        return Examined(areas)  # Its nuclei would take hours, and the model knows nothing of them.
    claimed = region.grown(round(SEAM_MICRONS / microns_per_pixel)).within(scan.whole)
    # A cell that looks abnormal is shown even where the picture is too poor to clear the others.
    cells = [
        cell
        for cell in pipeline.find_cells(model, working, zoom, (window.left, window.top))
        if claimed.holds(cell.x, cell.y) and (cell.label != NORMAL or is_readable(cell, areas))
    ]
    return Examined(areas, cells, overview.misfit)


def is_readable(cell: CellFinding, areas: Sequence[Area]) -> bool:
    return not any(area.fault and area.box.holds(cell.x, cell.y) for area in areas)


def not_yet_found(
    cells: Sequence[CellFinding], found: Sequence[tuple[int, int]], microns_per_pixel: float
) -> list[CellFinding]:
    """Without those that a neighbouring region has found already, at these places."""
    if not cells or not found:
        return list(cells)
    distances, _ = KDTree(found).query([(cell.x, cell.y) for cell in cells])
    apart = distances * microns_per_pixel > SAME_NUCLEUS_MICRONS
    return [cell for cell, is_new in zip(cells, apart, strict=True) if is_new]


def _glance(scan: Scan, region: Box, microns_per_pixel: float) -> list[Area]:
    """The areas that hold anything, from a coarse level of the pyramid."""
    step = GLANCE_SCALE / microns_per_pixel
    small = scan.read(region, step)
    glass = max(np.percentile(small.min(axis=2), 96), DIMMEST_GLASS)
    areas = []
    for box in region.split(round(AREA_MICRONS / microns_per_pixel)):
        left, top = (int(place / step) for place in (box.left - region.left, box.top - region.top))
        # A pixel more all round, for a nucleus that two areas share.
        rows = slice(max(top - 1, 0), top + round(box.height / step) + 1)
        own = small[rows, max(left - 1, 0) : left + round(box.width / step) + 1].reshape(-1, 3)
        is_even = np.ptp(own, axis=0).max() < LEAST_CONTRAST
        if is_even and own.min() >= DIMMEST_GLASS:
            continue
        is_dark = np.median(own.max(axis=1)) < quality.DARKEST_GLASS
        cover = 1.0 if is_even else max(np.mean(own.min(axis=1) < PALEST_STAIN * glass), 1 / len(own))
        areas.append(Area(box, round(float(cover), 4), OBSCURED if is_even or is_dark else ""))
    return areas


def _window(boxes: list[Box], whole: Box, microns_per_pixel: float) -> Box:
    """Around the boxes, with a margin. On the detector's grid, so that neighbours see a cell alike."""
    margin, grid = MARGIN_MICRONS / microns_per_pixel, DETECTOR_GRID * WORKING_SCALE / microns_per_pixel
    start = np.maximum(np.min([(box.left, box.top) for box in boxes], axis=0) - margin, 0)
    end = np.minimum(np.max([(box.right, box.bottom) for box in boxes], axis=0) + margin, whole[2:])
    start, end = np.round(np.floor(start / grid) * grid), np.round(np.ceil(end / grid) * grid)
    return Box(*map(int, (*start, *(end - start))))


def _fault_in_picture(working: Pixels) -> str:
    """Judged around the darkest spot, since the noise of bare glass passes for sharp edges."""
    size = np.array(working.shape[:2])
    if size.min() < quality.SMALLEST_SIDE:  # a sliver at the slide's edge
        return ""
    coarse = working[::4, ::4, 1]
    darkest = np.array(np.unravel_index(coarse.argmin(), coarse.shape)) * 4
    top, left = np.clip(darkest - FOCUS_PIXELS // 2, 0, np.maximum(size - FOCUS_PIXELS, 0))
    spot = np.ascontiguousarray(working[top : top + FOCUS_PIXELS, left : left + FOCUS_PIXELS])
    if quality.edge_width(spot) > quality.WIDEST_EDGE:
        return BLURRED
    return OBSCURED if quality.fault_in_pixels(spot) else ""
