"""A slide is judged in regions of about 1 mm², each on its own, and mapped in sixteenths of a region."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from diagnosis import pipeline
from diagnosis.imaging import focus, quality
from diagnosis.imaging.preparation import (
    WORKING_SCALE,
    balance_plain,
    channel_extremes,
    is_wide,
    resize,
    thumbnail,
)
from diagnosis.labels import NORMAL
from diagnosis.model.folder import Model
from diagnosis.networks.scale_estimator import estimate_scale
from diagnosis.results import Array, CellFinding, Pixels
from diagnosis.slides.scan import Box, DamagedSlide, Scan, Scanned

AREA_MICRONS = 236
AREAS_A_SIDE = 4
PIXELS_AN_AREA = 8  # A side, in the view of the whole slide that orders its regions.
MARGIN_MICRONS = 40  # of the neighbours, so that a cell on a seam is seen whole
# Two regions place a nucleus a little differently, so both claim a strip and the second gives way.
SEAM_MICRONS = 3
SAME_NUCLEUS_MICRONS = 4.0
GLANCE_SCALE = 4.0  # µm a pixel: the smallest nucleus still darkens one
LEAST_CONTRAST, DIMMEST_GLASS, PALEST_STAIN = 20, 150, 0.9
FOCUS_PIXELS, DETECTOR_GRID = 240, 16  # working pixels
CROWDED = 0.5  # an area's cover

BLURRED, OBSCURED, FOREIGN, FAILED, ABSENT = "blurred", "obscured", "foreign", "failed", "absent"
FAULTS = {
    BLURRED: "out of focus",
    OBSCURED: "dark, covered or colourless",
    FOREIGN: "unlike a Pap smear",
    FAILED: "damaged or failed",
    ABSENT: "missing from the scan",
}


class Area(NamedTuple):
    """A square that is not bare glass, or the part of one that is missing from the scan."""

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


def densest_first(scan: Scan, microns_per_pixel: float) -> list[Box]:
    """The regions, in the order that shows a reader most cells soonest."""
    regions = regions_of(scan.whole, microns_per_pixel)
    step = AREA_MICRONS / microns_per_pixel / PIXELS_AN_AREA
    try:
        palest = scan.read_scanned(scan.whole, step).pixels.min(axis=2)
    except DamagedSlide:  # Each region will find out for itself.
        return regions
    # From so far off a lone cell only dims a pixel a little, so the shades are summed.
    shades = np.maximum(np.percentile(palest, 96) - palest, 0)

    def stain(box: Box) -> float:
        left, top, right, bottom = (round(edge / step) for edge in (*box[:2], box.right, box.bottom))
        return float(shades[top:bottom, left:right].sum())

    return sorted(regions, key=stain, reverse=True)


def examine(
    model: Model, scan: Scan, region: Box, microns_per_pixel: float, *, has_gaps: bool = False
) -> Examined:
    """Each level of a pyramid has its own tiles. So once any is known to be absent, the glance is taken
    at the level that is analysed, in place of a coarse one."""
    # With a rim of the neighbours, for a gap that ends where the region does.
    seen = region.grown(round(4 * GLANCE_SCALE / microns_per_pixel)).within(scan.whole)
    view = scan.read_scanned(seen, GLANCE_SCALE / microns_per_pixel)
    if has_gaps := has_gaps or not view.present.all():
        view = _shrunk(scan.read_scanned(seen, WORKING_SCALE / microns_per_pixel))
    areas, gaps = _glance(view, seen, region, microns_per_pixel)
    if all(area.fault for area in areas):
        return Examined(areas + gaps)
    window = _window([area.box for area in areas], scan.whole, microns_per_pixel)
    pixels, present = scan.read_scanned(window, WORKING_SCALE / microns_per_pixel)
    # The window's last rows and columns may lie beyond the slide's edge.
    if not has_gaps and not present[: -DETECTOR_GRID - 1, : -DETECTOR_GRID - 1].all():
        return examine(model, scan, region, microns_per_pixel, has_gaps=True)
    small = thumbnail(pixels)
    working = balance_plain(pixels, small, is_wide(pixels, WORKING_SCALE))
    zoom = np.array([window.width, window.height]) / working.shape[1::-1]
    least_chance = quality.least_smear_chance(pixels, small)
    estimate = estimate_scale(model.networks, working, WORKING_SCALE, least_chance)
    foreign = estimate.smear_chance < least_chance

    def fault_in(box: Box) -> str:
        left, top = (np.array([box.left - window.left, box.top - window.top]) / zoom).astype(int)
        own = np.s_[top : top + round(box.height / zoom[1]), left : left + round(box.width / zoom[0])]
        return _fault_in_picture(working[own], present[own]) or (FOREIGN if foreign else "")

    areas = [area._replace(fault=area.fault or fault_in(area.box)) for area in areas] + gaps
    if estimate.smear_chance < quality.LEAST_SMEAR_CHANCE and any(area.may_be_tissue for area in areas):
        return Examined(areas)  # Its nuclei would take hours, and the model knows nothing of them.
    claimed = region.grown(round(SEAM_MICRONS / microns_per_pixel)).within(scan.whole)
    corners = (claimed.left, claimed.top, claimed.right, claimed.bottom)
    # A cell that looks abnormal is shown even where the picture is too poor to clear the others.
    cells = [
        cell
        for cell in pipeline.find_cells(model, working, zoom, (window.left, window.top), corners)
        if claimed.holds(cell.x, cell.y) and (cell.label != NORMAL or is_readable(cell, areas))
    ]
    return Examined(areas, cells, estimate.misfit)


def is_readable(cell: CellFinding, areas: Sequence[Area]) -> bool:
    # A gap's box may take in scanned pixels too, and a cell can only have been found in those.
    return not any(area.fault not in ("", ABSENT) and area.box.holds(cell.x, cell.y) for area in areas)


def not_yet_found(
    cells: Sequence[CellFinding], found: Sequence[tuple[int, int]], microns_per_pixel: float
) -> list[CellFinding]:
    """Without those that a neighbouring region has found already, at these places."""
    if not cells or not found:
        return list(cells)
    distances, _ = scipy.spatial.KDTree(found).query([(cell.x, cell.y) for cell in cells])
    apart = distances * microns_per_pixel > SAME_NUCLEUS_MICRONS
    return [cell for cell, is_new in zip(cells, apart, strict=True) if is_new]


def _glance(view: Scanned, seen: Box, region: Box, microns_per_pixel: float) -> tuple[list[Area], list[Area]]:
    """The region's areas that hold anything, and the gaps in the scan that cut into the smear."""
    (small, present), step = view, GLANCE_SCALE / microns_per_pixel
    if not present.any():
        return [], []
    palest = channel_extremes(small)[0]
    stained = palest < PALEST_STAIN * max(np.percentile(palest[present], 96), DIMMEST_GLASS)
    hidden = _hidden_stain(stained, present)
    areas, gaps = [], []
    for box in region.split(round(AREA_MICRONS / microns_per_pixel)):
        left, top = (int(place / step) for place in (box.left - seen.left, box.top - seen.top))
        right, bottom = left + round(box.width / step), top + round(box.height / step)
        if gap := _gap(box, hidden[top:bottom, left:right], step):
            gaps.append(gap)
        # A pixel more all round, for a nucleus that two areas share.
        around = np.s_[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
        own = small[around][present[around]]
        is_even = not len(own) or np.ptp(own, axis=0).max() < LEAST_CONTRAST
        if is_even and (own >= DIMMEST_GLASS).all():
            continue
        is_dark = np.median(own.max(axis=1)) < quality.DARKEST_GLASS
        covered = len(own) if is_even else max(int((stained[around] & present[around]).sum()), 1)
        cover = round(covered / present[around].size, 4)
        areas.append(Area(box, cover, OBSCURED if is_even or is_dark else ""))
    return areas, gaps


def _shrunk(scanned: Scanned) -> Scanned:
    factor = WORKING_SCALE / GLANCE_SCALE
    return Scanned(resize(scanned.pixels, factor), resize(scanned.present.astype(np.float32), factor) > 0.5)


def _hidden_stain(stained: Array, present: Array) -> Array:
    """How likely each absent pixel is to be stained, going by the rim of its gap.

    Many scanners leave out tiles of bare glass on purpose. Such a gap has a clean rim, and hides nothing.
    """
    gaps, count = scipy.ndimage.label(~present)
    rims = scipy.ndimage.maximum_filter(gaps, 5) * present
    sizes, stains = (np.bincount(rims.ravel(), weights, count + 1) for weights in (None, stained.ravel()))
    return np.where(present, 0, (stains / np.maximum(sizes, 1))[gaps])


def _gap(box: Box, hidden: Array, step: float) -> Area | None:
    if not hidden.any():
        return None
    left, top, width, height = cv2.boundingRect((hidden > 0).astype(np.uint8))
    place = Box(
        box.left + round(left * step),
        box.top + round(top * step),
        *(round(n * step) for n in (width, height)),
    )
    return Area(place.within(box), round(float(hidden.sum() / (width * height)), 4), ABSENT)


def _window(boxes: list[Box], whole: Box, microns_per_pixel: float) -> Box:
    """Around the boxes, with a margin. On the detector's grid, so that neighbours see a cell alike."""
    margin, grid = MARGIN_MICRONS / microns_per_pixel, DETECTOR_GRID * WORKING_SCALE / microns_per_pixel
    start = np.maximum(np.min([(box.left, box.top) for box in boxes], axis=0) - margin, 0)
    end = np.minimum(np.max([(box.right, box.bottom) for box in boxes], axis=0) + margin, whole[2:])
    start, end = np.round(np.floor(start / grid) * grid), np.round(np.ceil(end / grid) * grid)
    return Box(*map(int, (*start, *(end - start))))


def _fault_in_picture(working: Pixels, present: Array) -> str:
    """Judged around the darkest spot, since the noise of bare glass passes for sharp edges."""
    size = np.array(working.shape[:2])
    if size.min() < quality.SMALLEST_SIDE:  # a sliver at the slide's edge
        return ""
    coarse = working[::4, ::4, 1]
    darkest = np.array(np.unravel_index(coarse.argmin(), coarse.shape)) * 4
    top, left = np.clip(darkest - FOCUS_PIXELS // 2, 0, np.maximum(size - FOCUS_PIXELS, 0))
    around = np.s_[top : top + FOCUS_PIXELS, left : left + FOCUS_PIXELS]
    spot = np.ascontiguousarray(working[around])
    # The border of an absent tile is sharp, however blurred the smear is.
    whole = present[around].all()
    counted = None if whole else scipy.ndimage.minimum_filter(present[around], 2 * quality.EDGE_REACH + 1)
    if focus.edge_width(spot, counted) > quality.WIDEST_EDGE:
        return BLURRED
    return OBSCURED if quality.fault_in_pixels(spot) else ""
