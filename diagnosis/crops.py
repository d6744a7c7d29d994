"""Tight crops of one cell or a small clump, where a field's rules do not hold."""

import cv2
import numpy as np

from diagnosis.cells import Sighting, feature_rows, sight_points
from diagnosis.labels import NORMAL
from diagnosis.model import Model
from diagnosis.nuclei import find_candidates
from diagnosis.preparation import LARGEST_CROP, OUTLINE_WINDOW, WORKING_SCALE, resize
from diagnosis.results import Array, Pixels

FAINTEST_HEAT = 0.02
MOST_CANDIDATES = 24
FILLED_SHARE = 0.35  # of a crop, by the one cell that it was cut around
LEAST_CREDIBLE = 0.02
CLEAR_OF_EDGE = 6 / WORKING_SCALE
SCALE_ERROR = 1.3  # how many times a crop's estimated scale is commonly off


def is_crop(working: Pixels) -> bool:
    return max(working.shape[:2]) * WORKING_SCALE <= LARGEST_CROP


def sight_crop(model: Model, working: Pixels, single: bool) -> list[Sighting]:
    """The cell that the crop was cut around and, unless it is said to be single, the rest of its clump.

    Someone chose this cell, so much less evidence is asked of it than of one in a field.
    """
    points, heats = find_candidates(model.networks.detect, working, FAINTEST_HEAT)
    keep = slice(MOST_CANDIDATES)
    found = sight_points(model.networks, model.projection, working, points[keep], heats[keep], LEAST_CREDIBLE)
    if not found:
        return []
    size = np.array(working.shape[1::-1])
    subject = max(found, key=lambda cell: cell.standing * np.exp(-4 * ((cell.point / size - 0.5) ** 2).sum()))
    if single:
        return [subject]
    others = [cell for cell in found if cell is not subject and cell.standing >= model.thresholds.cell]
    verdicts = model.judge(feature_rows([subject, *others]))
    # Without the high-grade discount: any small thing that the frame cuts leans high grade.
    alarming = (verdicts.labels != NORMAL) & (verdicts.abnormal >= model.thresholds.flag)
    clump = [subject]
    fills_frame = cv2.contourArea(subject.outlined.cytoplasm) > FILLED_SHARE * size.prod()
    for cell, is_alarming in zip(others, alarming[1:], strict=True):
        if _within(subject, subject.outlined.nucleus, cell):
            continue
        at_edge = min(*cell.point, *(size - cell.point)) < max(CLEAR_OF_EDGE, 0.12 * size.min())
        is_own_cell = not (fills_frame or at_edge) and not _within(subject, subject.outlined.cytoplasm, cell)
        # A neighbour that strays into the frame is left out, unless it would change a normal result.
        if is_own_cell or (verdicts.labels[0] == NORMAL and is_alarming):
            clump.append(cell)
    return clump


def doubt_about_size(model: Model, balanced: Pixels, microns_per_pixel: float, points: Array) -> str | None:
    """Size is the main sign, and a lone cell says little about its scale. A small keratinised cell
    passes for a normal superficial one that is seen from further off. A known scale is no cure, since
    each lab's fixing shrinks or swells its cells."""
    for error in (1 / SCALE_ERROR, SCALE_ERROR):
        working = resize(balanced, error * microns_per_pixel / WORKING_SCALE)
        seen = sight_points(model.networks, model.projection, working, (points + 0.5) * error - 0.5)
        if model.judge(feature_rows(seen)).abnormal.max() >= model.thresholds.crop:
            return "This would not look normal at a slightly different size, so NILM is not suggested."
    return None


def _within(subject: Sighting, edge: np.ndarray, other: Sighting) -> bool:
    x, y = other.point - subject.point + OUTLINE_WINDOW / 2
    return cv2.pointPolygonTest(edge, (float(x), float(y)), False) >= 0
