"""A whole slide in one process, for a notebook or `predict`. A server shares the same steps among workers."""

from dataclasses import dataclass, field, replace

import numpy as np

from diagnosis.imaging import quality
from diagnosis.imaging.preparation import balance
from diagnosis.model.folder import Model
from diagnosis.networks.scale_estimator import estimate_scale
from diagnosis.progress import Progress, quietly, tracked
from diagnosis.results import CellFinding, Scale
from diagnosis.slides.concluding import Outcome, conclude_slide
from diagnosis.slides.regions import MARGIN_MICRONS, examine, not_yet_found, regions_of
from diagnosis.slides.scan import Box, DamagedSlide, Scan
from diagnosis.slides.tally import Tally

LARGEST_AREA = 4_000  # mm², a little more than a double-width glass
SAMPLE_PIXELS, MOST_SAMPLES, BEST_SAMPLES = 1024, 200, 5


@dataclass(frozen=True)
class SlideAssessment:
    scale: Scale
    outcome: Outcome
    tallies: list[Tally] = field(default_factory=list)
    cells: list[CellFinding] = field(default_factory=list)  # worst first, without outlines


def estimate_slide_scale(model: Model, scan: Scan) -> Scale:
    """From the most stained of some places spread over the slide."""
    spacing = max(SAMPLE_PIXELS, int(np.sqrt(scan.whole.width * scan.whole.height / MOST_SAMPLES)))
    places = [Box(*box[:2], SAMPLE_PIXELS, SAMPLE_PIXELS).within(box) for box in scan.whole.split(spacing)]

    def contents(box: Box) -> float:
        return scan.read_scanned(box, 16).pixels.std(axis=(0, 1)).mean() * box.width * box.height

    best = sorted(places, key=contents, reverse=True)[:BEST_SAMPLES]
    stained = [box for box in best if contents(box)] or best
    guesses = [estimate_scale(model.networks, balance(scan.read_scanned(box).pixels)) for box in stained]
    return Scale(round(float(np.median([guess.microns_per_pixel for guess in guesses])), 4), "estimate")


def fault_in_scale(whole: Box, microns_per_pixel: float) -> str | None:
    if microns_per_pixel > quality.COARSEST_SCALE:
        return (
            f"The scan is too coarse to judge nuclei: {microns_per_pixel:.2g} µm a pixel, and the limit "
            f"is {quality.COARSEST_SCALE}. Scan at 20x or 40x, or correct the scale."
        )
    if whole.width * whole.height * microns_per_pixel**2 / 1e6 > LARGEST_AREA:
        return f"At this scale the slide covers more than {LARGEST_AREA:,} mm². Check the scale."
    if min(whole.width, whole.height) * microns_per_pixel < MARGIN_MICRONS:
        return "At this scale the slide is smaller than a squamous cell. Check the scale."
    return None


def assess_slide(
    model: Model, scan: Scan, scale: Scale | None = None, progress: Progress = quietly
) -> SlideAssessment:
    scan.check_is_one_scan()
    scale = scale or estimate_slide_scale(model, scan)
    microns_per_pixel = scale.microns_per_pixel
    if fault := fault_in_scale(scan.whole, microns_per_pixel):
        return SlideAssessment(scale, Outcome("not_assessable", fault))
    regions = regions_of(scan.whole, microns_per_pixel)
    tallies, cells, on_seams = [], [], list[tuple[int, int]]()
    for region in tracked(regions, "Regions", progress):
        try:
            examined = examine(model, scan, region, microns_per_pixel)
        except DamagedSlide:
            tallies.append(Tally.failed(region))
            continue
        new = not_yet_found(examined.cells, on_seams, microns_per_pixel)
        tallies.append(Tally.of(examined, new, model.rule))
        inner = region.grown(-round(MARGIN_MICRONS / microns_per_pixel))
        on_seams += [(cell.x, cell.y) for cell in new if not inner.holds(cell.x, cell.y)]
        cells += [replace(cell, nucleus=[], cytoplasm=[]) for cell in new]
    outcome = conclude_slide(tallies, model.rule)
    worst_first = sorted(cells, key=lambda cell: -cell.abnormal) if outcome.status == "assessed" else []
    return SlideAssessment(scale, outcome, tallies, worst_first)
