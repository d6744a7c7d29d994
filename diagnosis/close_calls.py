"""A label that the rounding of 8-bit networks could have tipped is decided again in floats."""

from dataclasses import replace

import numpy as np

from diagnosis.cells import Sighting, feature_rows
from diagnosis.features import network_columns, run_backbones
from diagnosis.labels import BETHESDA, HIGH_GRADE, NORMAL, likeliest_grades
from diagnosis.model import HIGH_GRADE_DISCOUNT, Model, Verdicts
from diagnosis.preparation import OUTLINE_WINDOW, cut_windows
from diagnosis.results import Array, Pixels

MARGIN = 1.05  # a ratio of scores: twice what rounding usually does
GRADES = BETHESDA[1:]
IS_HIGH = np.isin(GRADES, HIGH_GRADE)
# Each grade, and each tier, made a little likelier.
NUDGES = np.where([*np.eye(len(GRADES), dtype=bool), IS_HIGH, ~IS_HIGH], MARGIN, 1)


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
    outcomes = []
    for nudge in NUDGES:
        grades = likeliest_grades(verdicts.scores[:, 1 : len(BETHESDA)] * nudge)
        bar = flag * np.where(IS_HIGH[grades], HIGH_GRADE_DISCOUNT, 1)
        for factor in (1 / MARGIN, MARGIN):
            outcomes.append(np.where(verdicts.abnormal * factor >= bar, np.array(GRADES)[grades], NORMAL))
    return (np.array(outcomes) != outcomes[0]).any(axis=0)
