"""The labels that a cell can carry."""

import numpy as np

from diagnosis.results import Array

NORMAL = "NILM"
BETHESDA = (NORMAL, "ASC-US", "LSIL", "ASC-H", "HSIL", "SCC")
LOW_GRADE = ("ASC-US", "LSIL")
HIGH_GRADE = ("ASC-H", "HSIL", "SCC")

# These two come from readers and data sets. A model learns from them but never suggests them.
UNGRADED = "abnormal"
NOT_A_CELL = "not-a-cell"

ABNORMAL = (*LOW_GRADE, *HIGH_GRADE, UNGRADED)
LSIL_OR_WORSE = ("LSIL", *HIGH_GRADE, UNGRADED)
NETWORK_CLASSES = (*BETHESDA, NOT_A_CELL)


def likeliest_grades(scores: Array) -> Array:
    """For each row of the five abnormal grades' scores, the column of the grade to suggest."""
    # High against low first: three high grades that share a chance must not lose to one low grade.
    is_high = np.isin(BETHESDA[1:], HIGH_GRADE)
    leans_high = scores[:, is_high].sum(axis=1) >= scores[:, ~is_high].sum(axis=1)
    return np.where(is_high == leans_high[:, None], scores, -1).argmax(axis=1)
