"""How far a cell is from everything that the model was trained on."""

import numpy as np
from scipy.spatial import KDTree

from diagnosis.results import Array

NEIGHBOURS = 5
# The limit allows for this: another lab's ordinary cells lie further out than unseen cells of the same lab.
PERCENTILE, ALLOWANCE = 99, 1.25


def distances(points: Array, training_cells: KDTree) -> Array:
    return training_cells.query(points, NEIGHBOURS)[0].mean(axis=1)


def limit(unseen: Array, training_points: Array) -> float:
    return float(np.percentile(distances(unseen, KDTree(training_points)), PERCENTILE) * ALLOWANCE)
