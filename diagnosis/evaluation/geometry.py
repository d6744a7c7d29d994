"""How well a model outlines nuclei, and how little the magnification matters to it."""

from collections.abc import Sequence

import numpy as np

from diagnosis.cells.masks import dice, mask_of
from diagnosis.cells.matching import MATCH_MICRONS, match, points_of
from diagnosis.datasets import Specimen
from diagnosis.imaging.preparation import resize
from diagnosis.model.folder import Model
from diagnosis.pipeline import assess, describe
from diagnosis.progress import Progress, tracked
from diagnosis.results import Array

ZOOMS = (0.5, 1.6)


def nucleus_dice(model: Model, specimens: Sequence[Specimen]) -> float:
    """The mean overlap of the outline that a reader is shown with the set's mask, at the set's own size."""
    overlaps = []
    for specimen in specimens:
        assert specimen.load_mask and specimen.microns_per_pixel
        truth, (mark,) = specimen.load_mask(), specimen.marks
        (cell,) = describe(model, specimen.load(), specimen.microns_per_pixel, [(mark.x, mark.y)])
        overlaps.append(dice(mask_of(truth.shape, cell.cytoplasm, cell.nucleus), truth)[0])
    return round(float(np.mean(overlaps)), 4)


def scale_figures(model: Model, specimens: Sequence[Specimen], progress: Progress) -> dict[str, float]:
    """With no scale given: F1 of a resized field's cells against those at its own size."""
    agreed, counted, errors = dict.fromkeys(ZOOMS, 0), dict.fromkeys(ZOOMS, 0), []
    for specimen in tracked(specimens, "Assessing resized fields", progress):
        assert specimen.microns_per_pixel
        pixels = specimen.load()
        found: dict[float, Array] = {}
        for zoom in (1.0, *ZOOMS):
            result = assess(model, resize(pixels, zoom))
            found[zoom] = points_of(result.cells) / zoom
            if result.scale:
                errors.append(abs(result.scale.microns_per_pixel * zoom / specimen.microns_per_pixel - 1))
        for zoom in ZOOMS:
            matches = match(found[zoom], found[1.0], MATCH_MICRONS / specimen.microns_per_pixel)
            agreed[zoom] += 2 * int(np.count_nonzero(matches >= 0))
            counted[zoom] += len(found[zoom]) + len(found[1.0])
    figures = {f"same_cells_at_{zoom}": round(agreed[zoom] / max(counted[zoom], 1), 4) for zoom in ZOOMS}
    return figures | {"median_scale_error": round(float(np.median(errors)), 4)}
