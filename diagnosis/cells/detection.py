"""From a working image to its epithelial cells, each with its outlines and features."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from diagnosis.cells import features
from diagnosis.cells.candidates import find_candidates
from diagnosis.cells.outlines import Segmentation
from diagnosis.imaging.preparation import OUTLINE_WINDOW, WORKING_SCALE, cut_windows
from diagnosis.networks.runtime import Networks
from diagnosis.results import Array, Pixels

CHUNK = 128  # The most cells that are in memory at a time.
BACKBONE_WEIGHT = 0.5  # In the odds that a candidate is a cell. The detector's weight is 1.
# Dropping a high-grade cell costs most, so a candidate that looks like one gets these extra log odds.
HIGH_GRADE_BONUS = 2.0
INTEGER_BONUS = 0.2  # That bonus is larger for 8-bit networks, whose rounding might drop such a cell.
# A nucleus this near the image's edge may be cut, and loses up to these log odds. It is still shown.
EDGE_REACH, EDGE_DOUBT = 5 / WORKING_SCALE, 1.5


@dataclass(frozen=True)
class Detection:
    point: Array
    cell_probability: float  # That it is an epithelial cell, and not debris or a leukocyte.
    keep_probability: float  # The same with the high-grade bonus. It decides whether the cell is shown.
    features: Array
    segmentation: Segmentation


def detect_cells(
    networks: Networks, projection: features.Projection, working: Pixels, least: float
) -> list[Detection]:
    points, heats = find_candidates(networks.detect, working)
    return describe_points(networks, projection, working, points, heats, least)


def describe_points(
    networks: Networks,
    projection: features.Projection,
    working: Pixels,
    points: Array,
    heats: Array | None = None,
    least: float = 0.0,
) -> list[Detection]:
    """Without heats, the points are known to be cells."""
    detections: list[Detection] = []
    bonus = HIGH_GRADE_BONUS + INTEGER_BONUS * networks.integers
    for start in range(0, len(points), CHUNK):
        chunk = points[start : start + CHUNK]
        windows = cut_windows(working, chunk, OUTLINE_WINDOW)
        logits, pooled = features.run_backbones(networks, windows)
        cell_probability = keep_probability = np.ones(len(chunk))
        if heats is not None:
            odds = logit(heats[start : start + CHUNK]) + BACKBONE_WEIGHT * features.cell_odds(logits)
            inside = np.minimum(chunk, np.array(working.shape[1::-1]) - 1 - chunk).min(axis=1)
            cell_probability = expit(odds - EDGE_DOUBT * np.clip(1 - inside / EDGE_REACH, 0, 1))
            keep_probability = expit(odds + bonus * features.high_grade_chance(logits))
        if (kept := keep_probability >= least).any():
            rows, segmentations = features.fuse(
                networks, projection, windows[kept], logits[kept], pooled[kept]
            )
            detections += map(
                Detection,
                chunk[kept],
                cell_probability[kept].tolist(),
                keep_probability[kept].tolist(),
                rows,
                segmentations,
            )
    return detections


def feature_rows(detections: list[Detection]) -> Array:
    return np.array([cell.features for cell in detections]) if detections else np.empty((0, features.COUNT))
