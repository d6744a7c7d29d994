"""Most of a slide is plainly normal, so a first stage picks the candidates that need the full method.

A small screener passes the doubtful ones to the backbones, which pass on fewer still. The rest are
cleared in groups, each on the word of one of its cells, which does get the full method.
"""

import numpy as np
from scipy.special import expit

from diagnosis.cells.detection import (
    Detection,
    describe_looks,
    describe_points,
    feature_rows,
    look_at,
    screen_points,
)
from diagnosis.labels import NORMAL
from diagnosis.model.folder import Model
from diagnosis.results import Array, Pixels

GROUP = 20
SCREENER_ERROR = 1.0  # In log odds, against the backbones that it imitates.
PLAIN = 0.5  # Of the score from which a cell is uncertain. No cleared cell ranks above it.


def describe_doubtful(model: Model, working: Pixels, points: Array, heats: Array) -> list[Detection]:
    networks, least = model.networks, model.thresholds.cell

    def describe(rows: Array) -> list[Detection]:
        return describe_points(networks, model.projection, working, points[rows], heats[rows], least)

    # The first stage knows nothing of what another method flags.
    if (limit := model.rule.first_stage) is None or model.served or not len(points):
        return describe(np.arange(len(points)))
    odds = screen_points(networks, working, points, heats)
    is_plain, doubtful = np.ones(len(points), bool), []
    if len(asked := np.flatnonzero(odds[:, 0] >= limit - SCREENER_ERROR)):
        looks = look_at(networks, working, points[asked], heats[asked])
        odds[asked], is_plain[asked] = looks.odds, looks.odds[:, 0] < limit
        doubtful = describe_looks(networks, model.projection, working, looks[~is_plain[asked]], least)

    plain = np.flatnonzero(is_plain & (expit(odds[:, 2]) >= least))
    plain = plain[np.argsort(odds[plain, 0], kind="stable")[::-1]]
    groups = [plain[start : start + GROUP] for start in range(0, len(plain), GROUP)]
    speakers = np.array([group[odds[group, 2].argmax()] for group in groups], int)
    spoken = describe(speakers)
    sure = {tuple(each.point): each for each in _plainly_normal(model, spoken)}
    cleared: list[Detection] = []
    # From the plainest group up. Once the full method disagrees, no group above it is trusted either.
    for group, speaker in zip(groups[::-1], speakers[::-1], strict=True):
        if not (twin := sure.get(tuple(points[speaker]))):
            break
        for row in group[group != speaker]:
            cell, keep = expit(odds[row, 1:])
            cleared.append(Detection(points[row], cell, keep, twin.features, twin.segmentation, cleared=True))
    others = plain[~np.isin(plain, speakers)]
    return doubtful + spoken + describe(others[: len(others) - len(cleared)]) + cleared


def _plainly_normal(model: Model, detections: list[Detection]) -> list[Detection]:
    said = model.predict(feature_rows(detections))
    plain = (said.labels == NORMAL) & ~said.uncertain & (said.abnormal < PLAIN * model.thresholds.doubt)
    return [detections[index] for index in np.flatnonzero(plain)]
