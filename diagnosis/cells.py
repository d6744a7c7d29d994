"""From a working image to its epithelial cells, each with its outlines and features."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from diagnosis import features
from diagnosis.nuclei import find_candidates
from diagnosis.outlines import Outlined
from diagnosis.preparation import OUTLINE_WINDOW, cut_windows
from diagnosis.results import Array, Pixels
from diagnosis.runtime import Networks

CHUNK = 128  # cells in memory at a time
SECOND_LOOK = 0.5  # the backbones' say in whether a candidate is a cell, against the detector's 1
BENEFIT_OF_DOUBT = 2.0  # log odds granted to one that looks high grade, since dropping it costs most
ROUNDING = 0.2  # and more in 8 bits, so that their rounding does not drop it


@dataclass(frozen=True)
class Sighting:
    point: Array
    credibility: float  # that it is a cell, on the networks' word alone
    standing: float  # the same with the benefit of the doubt, which decides whether it is shown
    features: Array
    outlined: Outlined


def sight_cells(
    networks: Networks, projection: features.Projection, working: Pixels, least: float
) -> list[Sighting]:
    points, heats = find_candidates(networks.detect, working)
    return sight_points(networks, projection, working, points, heats, least)


def sight_points(
    networks: Networks,
    projection: features.Projection,
    working: Pixels,
    points: Array,
    heats: Array | None = None,
    least: float = 0.0,
) -> list[Sighting]:
    """Without heats, the points are known to be cells."""
    sightings: list[Sighting] = []
    benefit = BENEFIT_OF_DOUBT + ROUNDING * networks.integers
    for start in range(0, len(points), CHUNK):
        chunk = points[start : start + CHUNK]
        windows = cut_windows(working, chunk, OUTLINE_WINDOW)
        logits, pooled = features.run_backbones(networks, windows)
        credibility = standing = np.ones(len(chunk))
        if heats is not None:
            odds = logit(heats[start : start + CHUNK]) + SECOND_LOOK * features.cell_odds(logits)
            credibility = expit(odds)
            standing = expit(odds + benefit * features.high_grade_chance(logits))
        if (kept := standing >= least).any():
            rows, outlined = features.fuse(networks, projection, windows[kept], logits[kept], pooled[kept])
            sightings += map(
                Sighting, chunk[kept], credibility[kept].tolist(), standing[kept].tolist(), rows, outlined
            )
    return sightings


def feature_rows(sightings: list[Sighting]) -> Array:
    return np.array([cell.features for cell in sightings]) if sightings else np.empty((0, features.COUNT))
