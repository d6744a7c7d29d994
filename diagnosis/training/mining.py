"""Marks that the networks add to the public sets. All are model-labelled."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from diagnosis.cells.candidates import Detect, find_candidates
from diagnosis.imaging.preparation import CELL_WINDOW, cut_windows
from diagnosis.labels import ABNORMAL, LOW_GRADE, NETWORK_CLASSES, NORMAL, NOT_A_CELL
from diagnosis.results import Array, Pixels
from diagnosis.training.backbones import allowed_answers
from diagnosis.training.scenes import (
    MINED,
    NOT_ABNORMAL,
    NOT_HIGH_GRADE,
    SCENE_SCALE,
    UNLABELLED,
    WORKING_ZOOM,
    Scene,
)

# An unmarked peak hotter than this is more often a real cell that the set left out. Where only some cells
# are marked, far fainter ones can be.
HOTTEST_DEBRIS, HOTTEST_AMONG_UNMARKED = 0.7, 0.25
CLEAR_OF_MARKS = 8 / SCENE_SCALE
DARK_SPOTS, STAINED_SPOTS = 12, 8
MOST_EMPHASIS = 8.0


def with_nuclei(scene: Scene, detect: Detect) -> Scene:
    """Moves each mark that is the middle of a box to the likeliest nucleus in that box."""
    if scene.boxes is None:
        return scene
    peaks, heats = _peaks(scene, detect, 0.005)
    points = scene.points.copy()
    for index, (start, end) in enumerate(scene.boxes.reshape(-1, 2, 2)):
        off_middle = (peaks - start) / (end - start) - 0.5
        chances = heats * np.exp(-8 * (off_middle**2).sum(axis=1)) * (abs(off_middle) < 0.45).all(axis=1)
        if chances.any():
            points[index] = peaks[chances.argmax()]
    return replace(scene, points=points)


def with_debris(scene: Scene, detect: Detect) -> Scene:
    """Marks the detector's other candidates, and dark places, with as much as the field's own marks tell."""
    if not scene.is_field:
        return scene
    peaks, heats = _peaks(scene, detect, 0.05)
    working, _ = scene.at_working_scale()
    spots = (np.vstack([_dark_spots(working), _stained_spots(working)]) + 0.5) / WORKING_ZOOM - 0.5
    points, heats = np.vstack([peaks, spots]), np.append(heats, np.zeros(len(spots)))

    at_worst = _at_worst(scene)
    if scene.specimen.complete:
        is_debris = heats < HOTTEST_DEBRIS
    else:
        is_debris = (heats < HOTTEST_AMONG_UNMARKED) & (at_worst == NOT_ABNORMAL)
    may_be_worse = scene.specimen.may_hide_worse & (heats >= HOTTEST_DEBRIS)
    labels = np.select([is_debris, may_be_worse], [NOT_A_CELL, UNLABELLED], at_worst)
    clear = KDTree(scene.points).query(points)[0] > CLEAR_OF_MARKS
    clear &= ~is_debris | (KDTree(points[~is_debris]).query(points)[0] > CLEAR_OF_MARKS)
    return replace(
        scene, points=np.vstack([scene.points, points[clear]]), labels=scene.labels + labels[clear].tolist()
    )


def with_emphasis(scene: Scene, classify: Callable[[Pixels], Array]) -> Scene:
    """Has the mined marks that a classifier takes for a lesion drawn more often. `classify` gives chances."""
    at_worst = _at_worst(scene)
    # Where a field holds such lesions, the classifier may well be right.
    if not scene.is_field or at_worst == UNLABELLED or scene.specimen.may_hide_worse:
        return scene
    working, points = scene.at_working_scale()
    wrong = np.isin(NETWORK_CLASSES, ABNORMAL) & ~allowed_answers(at_worst)
    errors = classify(cut_windows(working, points, CELL_WINDOW)) @ wrong
    return replace(scene, emphasis=1 + (MOST_EMPHASIS - 1) * errors * np.isin(scene.labels, MINED))


def _at_worst(scene: Scene) -> str:
    marks = {mark.label for mark in scene.specimen.marks}
    return (
        NOT_ABNORMAL if marks == {NORMAL} else NOT_HIGH_GRADE if marks <= {NORMAL, *LOW_GRADE} else UNLABELLED
    )


def _peaks(scene: Scene, detect: Detect, least: float) -> tuple[Array, Array]:
    peaks, heats = find_candidates(detect, scene.at_working_scale()[0], least)
    return (peaks + 0.5) / WORKING_ZOOM - 0.5, heats


def _dark_spots(working: Pixels) -> Array:
    green = working[..., 1].astype(np.float32)
    depth = cv2.GaussianBlur(green, (0, 0), 10) - cv2.GaussianBlur(green, (0, 0), 4)
    spots = np.argwhere((depth == cv2.dilate(depth, np.ones((15, 15), np.uint8))) & (depth > 15))
    return np.random.default_rng(0).permutation(spots)[:DARK_SPOTS, ::-1]


def _stained_spots(working: Pixels) -> Array:
    """Mostly bare cytoplasm, on which a smudge or a fold can be drawn."""
    spots = np.argwhere(cv2.blur(working, (9, 9)).min(axis=2)[::8, ::8] < 200) * 8
    return np.random.default_rng(0).permutation(spots)[:STAINED_SPOTS, ::-1]
