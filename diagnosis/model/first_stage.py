"""A slide's first stage clears a cell if the backbones' log odds of a lesion lie below its limit."""

import numpy as np

from diagnosis.cells.features import ABNORMAL_ODDS
from diagnosis.results import Array

DROPPED_SHARE, MARGIN = 0.005, 0.75


def limit(flagged: Array) -> float:
    """A margin below nearly all of these features, which are of cells that the full method flags."""
    odds = flagged[:, ABNORMAL_ODDS].astype(float).mean(axis=1)
    return round(float(np.quantile(odds, DROPPED_SHARE)) - MARGIN, 3)
