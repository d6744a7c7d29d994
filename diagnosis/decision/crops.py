"""Tight crops of one cell or a small clump, where a field's rules do not hold."""

import cv2
import numpy as np

from diagnosis.cells.candidates import find_candidates
from diagnosis.cells.detection import Detection, describe_points, feature_rows
from diagnosis.cells.masks import contains
from diagnosis.decision.bags import bag_of, score
from diagnosis.imaging.preparation import LARGEST_CROP, OUTLINE_WINDOW, WORKING_SCALE, resize
from diagnosis.labels import NORMAL
from diagnosis.model.folder import Model
from diagnosis.results import Array, Pixels

FAINTEST_HEAT = 0.02
MOST_CANDIDATES = 24
FILLED_SHARE = 0.35  # of a crop, by the one cell that it was cut around
LEAST_CELL_PROBABILITY = 0.02
CLEAR_OF_EDGE = 6 / WORKING_SCALE
SCALE_ERROR = 1.3  # how many times a crop's estimated scale is commonly off


def is_crop(working: Pixels) -> bool:
    return max(working.shape[:2]) * WORKING_SCALE <= LARGEST_CROP


def detect_in_crop(model: Model, working: Pixels, single: bool) -> list[Detection]:
    """The cell that the crop was cut around and, unless it is said to be single, the rest of its clump.

    Someone chose this cell, so much less evidence is asked of it than of one in a field.
    """
    points, heats = find_candidates(model.networks.detect, working, FAINTEST_HEAT)
    keep = slice(MOST_CANDIDATES)
    found = describe_points(
        model.networks, model.projection, working, points[keep], heats[keep], LEAST_CELL_PROBABILITY
    )
    if not found:
        return []
    size = np.array(working.shape[1::-1])
    subject = max(
        found, key=lambda cell: cell.keep_probability * np.exp(-4 * ((cell.point / size - 0.5) ** 2).sum())
    )
    if single:
        return [subject]
    others = [
        cell for cell in found if cell is not subject and cell.keep_probability >= model.thresholds.cell
    ]
    predictions = model.predict(feature_rows([subject, *others]))
    # Without the high-grade discount: any small thing that the frame cuts leans high grade.
    alarming = (predictions.labels != NORMAL) & (predictions.abnormal >= model.thresholds.flag)
    clump = [subject]
    fills_frame = cv2.contourArea(subject.segmentation.cytoplasm) > FILLED_SHARE * size.prod()
    for cell, is_alarming in zip(others, alarming[1:], strict=True):
        if _within(subject, subject.segmentation.nucleus, cell):
            continue
        at_edge = min(*cell.point, *(size - cell.point)) < max(CLEAR_OF_EDGE, 0.12 * size.min())
        is_own_cell = not (fills_frame or at_edge) and not _within(
            subject, subject.segmentation.cytoplasm, cell
        )
        # A neighbour that strays into the frame is left out, unless it would change a normal result.
        if is_own_cell or (predictions.labels[0] == NORMAL and is_alarming):
            clump.append(cell)
    return clump


def depends_on_size(model: Model, balanced: Pixels, microns_per_pixel: float, points: Array) -> bool:
    """Size is the main sign, and a lone cell says little about its scale. A small keratinised cell
    passes for a normal superficial one that is seen from further off. A known scale is no cure, since
    each lab's fixing shrinks or swells its cells."""
    for error in (1 / SCALE_ERROR, SCALE_ERROR):
        working = resize(balanced, error * microns_per_pixel / WORKING_SCALE)
        seen = describe_points(model.networks, model.projection, working, (points + 0.5) * error - 0.5)
        bag = bag_of(model.predict(feature_rows(seen)), np.ones(len(seen)), model.rule)
        if score(bag.all, bag.normal, model.rule) >= model.rule.clear:
            return True
    return False


def _within(subject: Detection, edge: np.ndarray, other: Detection) -> bool:
    return contains(edge, *(other.point - subject.point + OUTLINE_WINDOW / 2))
