"""What the rounding of 8-bit networks could have tipped is decided again in floats."""

from dataclasses import replace

import numpy as np

from diagnosis.cells.candidates import find_candidates
from diagnosis.cells.detection import Detection, describe_points, feature_rows
from diagnosis.cells.features import network_columns, run_backbones
from diagnosis.decision.screening import describe_doubtful
from diagnosis.imaging.preparation import OUTLINE_WINDOW, cut_windows
from diagnosis.labels import BETHESDA, IS_HIGH_GRADE
from diagnosis.model.folder import Model, Predictions
from diagnosis.results import Array, Pixels

MARGIN = 1.05  # a ratio of scores: about twice what rounding usually does
FEWEST_HIGH_GRADE, LEAST_HIGH_GRADE_SHARE = 5, 0.25  # of cells that are likelier high grade than not
GRADES = BETHESDA[1:]
# Each grade, and each tier, made a little likelier.
NUDGES = np.where([*np.eye(len(GRADES), dtype=bool), IS_HIGH_GRADE, ~IS_HIGH_GRADE], MARGIN, 1)


def detect_with_recheck(model: Model, working: Pixels, within: Array | None = None) -> list[Detection]:
    """High-grade cells lie in clumps, where rounding can merge two nuclei. So a field with many of them
    is searched again by the detector in floats. `within` is given for part of a slide, which is screened."""
    networks, least = model.networks, model.thresholds.cell
    first, heats = find_candidates(networks.detect, working, within=within)
    if within is None:
        detections = describe_points(networks, model.projection, working, first, heats, least)
    else:
        detections = describe_doubtful(model, working, first, heats)
    if not networks.integers or len(detections) < FEWEST_HIGH_GRADE:
        return detections
    high = model.scores(feature_rows(detections))[0][:, 1 : len(BETHESDA)] @ IS_HIGH_GRADE > 0.5
    if high.sum() < FEWEST_HIGH_GRADE or high.mean() < LEAST_HIGH_GRADE_SHARE:
        return detections
    points, heats = find_candidates(networks.in_floats.detect, working, within=within)
    # A point in the same pixel has the same window, and has been looked at.
    known = {tuple(np.floor(cell.point)): cell for cell in detections}
    twins = [known.get(tuple(pixel)) for pixel in np.floor(points)]
    new = ~(np.floor(points)[:, None] == np.floor(first)).all(axis=2).any(axis=1)
    same = [replace(twin, point=point) for twin, point in zip(twins, points, strict=True) if twin]
    return same + describe_points(networks, model.projection, working, points[new], heats[new], least)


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
