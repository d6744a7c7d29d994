"""From a working image to its epithelial cells, each with its outlines and features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from diagnosis.cells import features
from diagnosis.cells.candidates import find_candidates
from diagnosis.cells.outlines import Segmentation
from diagnosis.imaging.preparation import CELL_WINDOW, OUTLINE_WINDOW, WORKING_SCALE, cut_windows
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
    cleared: bool = False  # By a slide's first stage. Its features and outlines are then another cell's.


@dataclass(frozen=True)
class Looks:
    """What the backbones make of some points."""

    points: Array
    logits: Array
    pooled: Array
    odds: Array  # For each, the log odds of a lesion, of a cell, and of a cell with the high-grade bonus.

    def __getitem__(self, rows: Array) -> "Looks":
        return Looks(self.points[rows], self.logits[rows], self.pooled[rows], self.odds[rows])


def detect_cells(
    networks: Networks, projection: features.Projection, working: Pixels, least: float
) -> list[Detection]:
    return describe_points(networks, projection, working, *find_candidates(networks.detect, working), least)


def describe_points(
    networks: Networks,
    projection: features.Projection,
    working: Pixels,
    points: Array,
    heats: Array | None = None,
    least: float = 0.0,
) -> list[Detection]:
    """Without heats, the points are known to be cells."""
    if not len(points):
        return []
    return describe_looks(networks, projection, working, look_at(networks, working, points, heats), least)


def look_at(networks: Networks, working: Pixels, points: Array, heats: Array | None) -> Looks:
    answers = [features.classify(networks, windows) for windows in _windows(working, points)]
    logits, pooled = map(np.concatenate, zip(*answers, strict=True))
    heats = np.ones(len(points)) if heats is None else heats
    return Looks(points, logits, pooled, _odds(networks, working, points, heats, features.verdicts(logits)))


def describe_looks(
    networks: Networks, projection: features.Projection, working: Pixels, looks: Looks, least: float
) -> list[Detection]:
    kept, detections = np.flatnonzero(expit(looks.odds[:, 2]) >= least), list[Detection]()
    for start in range(0, len(kept), CHUNK):
        chunk = looks[kept[start : start + CHUNK]]
        windows = cut_windows(working, chunk.points, OUTLINE_WINDOW)
        described = features.fuse(networks, projection, windows, chunk.logits, chunk.pooled)
        detections += map(Detection, chunk.points, *expit(chunk.odds[:, 1:]).T.tolist(), *described)
    return detections


def screen_points(networks: Networks, working: Pixels, points: Array, heats: Array) -> Array:
    """The screener's guess at the `odds` of `look_at`."""
    verdicts = np.vstack([networks.screen(windows) for windows in _windows(working, points)])
    return _odds(networks, working, points, heats, verdicts)


def _windows(working: Pixels, points: Array) -> Iterator[Pixels]:
    for start in range(0, len(points), CHUNK):
        yield cut_windows(working, points[start : start + CHUNK], CELL_WINDOW)


def _odds(networks: Networks, working: Pixels, points: Array, heats: Array, verdicts: Array) -> Array:
    lesion, cell_odds, high_grade = verdicts.T
    odds = logit(heats) + BACKBONE_WEIGHT * cell_odds
    inside = np.minimum(points, np.array(working.shape[1::-1]) - 1 - points).min(axis=1)
    cut = EDGE_DOUBT * np.clip(1 - inside / EDGE_REACH, 0, 1)
    bonus = HIGH_GRADE_BONUS + INTEGER_BONUS * networks.integers
    return np.column_stack([lesion, odds - cut, odds + bonus * high_grade])


def feature_rows(detections: list[Detection]) -> Array:
    return np.array([cell.features for cell in detections]) if detections else np.empty((0, features.COUNT))
