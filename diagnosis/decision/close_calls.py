"""What the rounding of 8-bit networks could have tipped is decided again in floats."""

from dataclasses import replace

import numpy as np

from diagnosis.cells.detection import Detection, feature_rows
from diagnosis.cells.features import network_columns, run_backbones
from diagnosis.imaging.preparation import OUTLINE_WINDOW, cut_windows
from diagnosis.labels import BETHESDA, IS_HIGH_GRADE
from diagnosis.model.folder import Model, Predictions
from diagnosis.results import Array, Pixels

MARGIN = 1.08  # a ratio of scores: over twice what rounding usually does
GRADES = BETHESDA[1:]
# Each grade, and each tier, made a little likelier.
NUDGES = np.where([*np.eye(len(GRADES), dtype=bool), IS_HIGH_GRADE, ~IS_HIGH_GRADE], MARGIN, 1)


def predict_with_recheck(
    model: Model, working: Pixels, detections: list[Detection]
) -> tuple[list[Detection], Predictions]:
    rows = feature_rows(detections)
    close = np.flatnonzero(is_close(model, *model.scores(rows)))
    if not (model.networks.integers and len(close)):
        return detections, model.predict(rows)
    windows = cut_windows(working, np.array([detections[index].point for index in close]), OUTLINE_WINDOW)
    # Only the backbones: the segmenter's rounding moves a score by a sixth as much.
    exact = network_columns(model.projection, *run_backbones(model.networks.in_floats, windows))
    detections = list(detections)
    for index, columns in zip(close, exact, strict=True):
        row = detections[index].features.copy()
        row[: len(columns)] = columns
        detections[index] = replace(detections[index], features=row)
    return detections, model.predict(feature_rows(detections))


def is_close(model: Model, scores: Array, abnormal: Array) -> Array:
    """Whether slightly other scores would give a cell another label."""
    outcomes = [
        model.bethesda_picks(scores[:, 1 : len(BETHESDA)] * nudge, abnormal * factor)
        for nudge in NUDGES
        for factor in (1 / MARGIN, MARGIN)
    ]
    return (np.array(outcomes) != outcomes[0]).any(axis=0)
