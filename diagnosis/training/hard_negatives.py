"""Leukocytes and debris that the detector finds tempting, as examples of what is not a cell."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import nn

from diagnosis.cells.candidates import find_candidates
from diagnosis.labels import NOT_A_CELL
from diagnosis.results import Array, Pixels
from diagnosis.training.loop import as_input
from diagnosis.training.scenes import SCENE_SCALE, WORKING_ZOOM, Scene

# An unmarked peak hotter than this is more often a real cell that the set left out.
HOTTEST_NEGATIVE = 0.7
CLEAR_OF_MARKS = 8 / SCENE_SCALE
DARK_SPOTS, STAINED_SPOTS = 12, 8


def with_hard_negatives(scene: Scene, detector: nn.Module) -> Scene:
    if not scene.specimen.complete:
        return scene

    @torch.no_grad()
    def detect(images: Pixels) -> Array:
        return detector(as_input(images)).cpu().numpy()

    working, _ = scene.at_working_scale()
    peaks, heats = find_candidates(detect, working, least=0.05)
    marks_and_doubts = KDTree(np.vstack([scene.points, peaks[heats >= HOTTEST_NEGATIVE] / WORKING_ZOOM]))
    negatives = (np.vstack([peaks, _dark_spots(working), _stained_spots(working)]) + 0.5) / WORKING_ZOOM - 0.5
    negatives = negatives[marks_and_doubts.query(negatives)[0] > CLEAR_OF_MARKS]
    return replace(
        scene,
        points=np.vstack([scene.points, negatives]),
        labels=scene.labels + [NOT_A_CELL] * len(negatives),
    )


def _dark_spots(working: Pixels) -> Array:
    green = working[..., 1].astype(np.float32)
    depth = cv2.GaussianBlur(green, (0, 0), 10) - cv2.GaussianBlur(green, (0, 0), 4)
    spots = np.argwhere((depth == cv2.dilate(depth, np.ones((15, 15), np.uint8))) & (depth > 15))
    return np.random.default_rng(0).permutation(spots)[:DARK_SPOTS, ::-1]


def _stained_spots(working: Pixels) -> Array:
    """Mostly bare cytoplasm, on which a smudge or a fold can be drawn."""
    spots = np.argwhere(cv2.blur(working, (9, 9)).min(axis=2)[::8, ::8] < 200) * 8
    return np.random.default_rng(0).permutation(spots)[:STAINED_SPOTS, ::-1]
