"""Pairing the cells that were found with the cells that were marked, or found before."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from diagnosis.results import Array

MATCH_MICRONS = 5.0  # 20 pixels of a CRIC field


def points_of(cells: Iterable[Any]) -> Array:
    return np.array([(cell.x, cell.y) for cell in cells]).reshape(-1, 2)


def match(found: Array, marked: Array, within: float) -> Array:
    """For each found point, the index of its mark or -1. The nearest pairs go first, and share no point."""
    matches, taken = np.full(len(found), -1), set()
    one, other = (scipy.spatial.KDTree(points) for points in (found, marked))
    near = one.sparse_distance_matrix(other, within, output_type="ndarray")
    for point, mark, _ in np.sort(near, order="v").tolist():
        if matches[point] < 0 and mark not in taken:
            matches[point] = mark
            taken.add(mark)
    return matches
