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
IS_HIGH_GRADE = np.isin(BETHESDA[1:], HIGH_GRADE)  # For each of the five abnormal grades.

# A case's known result, mildest first. A look-back that finds abnormal cells gives UNGRADED.
UNSATISFACTORY = "unsatisfactory"
HIGH_GRADE_RESULTS = ("AGC", "ASC-H", "HSIL", "AIS", "SCC", "adenocarcinoma", "other_malignancy")
ABNORMAL_RESULTS = (UNGRADED, *LOW_GRADE, *HIGH_GRADE_RESULTS)
RESULTS = (UNSATISFACTORY, NORMAL, *ABNORMAL_RESULTS)


def likeliest_grades(scores: Array) -> Array:
    """For each row of the five abnormal grades' scores, the column of the grade to suggest."""
    # High against low first: three high grades that share a chance must not lose to one low grade.
    leans_high = scores[:, IS_HIGH_GRADE].sum(axis=1) >= scores[:, ~IS_HIGH_GRADE].sum(axis=1)
    return np.where(leans_high[:, None] == IS_HIGH_GRADE, scores, -1).argmax(axis=1)
