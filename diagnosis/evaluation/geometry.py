"""How well a model outlines nuclei, and how little the magnification matters to it."""

from collections.abc import Sequence

import cv2
import numpy as np

from diagnosis.datasets import Specimen
from diagnosis.datasets.specimen import NUCLEUS
from diagnosis.model import Model
from diagnosis.nuclei import MATCH_MICRONS, match
from diagnosis.pipeline import assess, describe
from diagnosis.preparation import resize
from diagnosis.progress import Progress
from diagnosis.results import Array

ZOOMS = (0.5, 1.6)


def nucleus_dice(model: Model, specimens: Sequence[Specimen]) -> float:
    """The mean overlap of the outline that a reader is shown with the set's mask, at the set's own size."""
    overlaps = []
    for specimen in specimens:
        assert specimen.load_mask and specimen.microns_per_pixel
        truth, (mark,) = specimen.load_mask() == NUCLEUS, specimen.marks
        (cell,) = describe(model, specimen.load(), specimen.microns_per_pixel, [(mark.x, mark.y)])
        corners = np.rint(np.array(cell.nucleus) * 16).astype(np.int32)
        drawn = cv2.fillPoly(np.zeros(truth.shape, np.uint8), [corners], (1,), shift=4) > 0
        overlaps.append(2 * (drawn & truth).sum() / (drawn.sum() + truth.sum()))
    return round(float(np.mean(overlaps)), 4)


def scale_figures(model: Model, specimens: Sequence[Specimen], progress: Progress) -> dict[str, float]:
    """With no scale given: F1 of a resized field's cells against those at its own size."""
    agreed, counted, errors = dict.fromkeys(ZOOMS, 0), dict.fromkeys(ZOOMS, 0), []
    for done, specimen in enumerate(specimens):
        progress("Assessing resized fields", done / len(specimens))
        assert specimen.microns_per_pixel
        pixels = specimen.load()
        found: dict[float, Array] = {}
        for zoom in (1.0, *ZOOMS):
            result = assess(model, resize(pixels, zoom))
            found[zoom] = np.array([(cell.x, cell.y) for cell in result.cells]).reshape(-1, 2) / zoom
            if result.scale:
                errors.append(abs(result.scale.microns_per_pixel * zoom / specimen.microns_per_pixel - 1))
        for zoom in ZOOMS:
            matches = match(found[zoom], found[1.0], MATCH_MICRONS / specimen.microns_per_pixel)
            agreed[zoom] += 2 * int(np.count_nonzero(matches >= 0))
            counted[zoom] += len(found[zoom]) + len(found[1.0])
    figures = {f"same_cells_at_{zoom}": round(agreed[zoom] / max(counted[zoom], 1), 4) for zoom in ZOOMS}
    return figures | {"median_scale_error": round(float(np.median(errors)), 4)}
