"""What the rounding of 8-bit networks could have tipped is decided again in floats."""

from dataclasses import replace

import numpy as np

from diagnosis.cells import Sighting, feature_rows, sight_points
from diagnosis.features import network_columns, run_backbones
from diagnosis.labels import BETHESDA, HIGH_GRADE
from diagnosis.model import Model, Verdicts, bethesda_picks
from diagnosis.nuclei import find_candidates
from diagnosis.preparation import OUTLINE_WINDOW, cut_windows
from diagnosis.results import Array, Pixels

MARGIN = 1.05  # a ratio of scores: twice what rounding usually does
CROWD, CROWD_SHARE = 5, 0.1  # of cells that are likelier high grade than not
GRADES = BETHESDA[1:]
IS_HIGH = np.isin(GRADES, HIGH_GRADE)
# Each grade, and each tier, made a little likelier.
NUDGES = np.where([*np.eye(len(GRADES), dtype=bool), IS_HIGH, ~IS_HIGH], MARGIN, 1)


def sight_closely(model: Model, working: Pixels) -> list[Sighting]:
    """High-grade cells lie in clumps, where rounding can merge two nuclei. So a field with many of them
    is searched again by the detector in floats."""
    networks, least = model.networks, model.thresholds.cell
    first, heats = find_candidates(networks.detect, working)
    sightings = sight_points(networks, model.projection, working, first, heats, least)
    if not networks.integers or len(sightings) < CROWD:
        return sightings
    high = model.judge(feature_rows(sightings)).scores[:, 1 : len(BETHESDA)] @ IS_HIGH > 0.5
    if high.sum() < CROWD or high.mean() < CROWD_SHARE:
        return sightings
    points, heats = find_candidates(networks.in_floats.detect, working)
    # A point in the same pixel has the same window, and has been looked at.
    known = {tuple(np.floor(cell.point)): cell for cell in sightings}
    twins = [known.get(tuple(pixel)) for pixel in np.floor(points)]
    new = ~(np.floor(points)[:, None] == np.floor(first)).all(axis=2).any(axis=1)
    same = [replace(twin, point=point) for twin, point in zip(twins, points, strict=True) if twin]
    return same + sight_points(networks, model.projection, working, points[new], heats[new], least)


def judge_cells(model: Model, working: Pixels, sightings: list[Sighting]) -> tuple[list[Sighting], Verdicts]:
    verdicts = model.judge(feature_rows(sightings))
    close = np.flatnonzero(is_close(verdicts, model.thresholds.flag))
    if not (model.networks.integers and len(close)):
        return sightings, verdicts
    windows = cut_windows(working, np.array([sightings[index].point for index in close]), OUTLINE_WINDOW)
    # Only the backbones: the segmenter's rounding moves a score by a sixth as much.
    exact = network_columns(model.projection, *run_backbones(model.networks.in_floats, windows))
    sightings = list(sightings)
    for index, columns in zip(close, exact, strict=True):
        row = sightings[index].features.copy()
        row[: len(columns)] = columns
        sightings[index] = replace(sightings[index], features=row)
    return sightings, model.judge(feature_rows(sightings))


def is_close(verdicts: Verdicts, flag: float) -> Array:
    """Whether slightly other scores would give a cell another label."""
    outcomes = [
        bethesda_picks(verdicts.scores[:, 1 : len(BETHESDA)] * nudge, verdicts.abnormal * factor, flag)
        for nudge in NUDGES
        for factor in (1 / MARGIN, MARGIN)
    ]
    return (np.array(outcomes) != outcomes[0]).any(axis=0)
