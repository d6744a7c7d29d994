"""How far a cell is from everything that the model was trained on."""

import numpy as np

from diagnosis.results import Array

NEIGHBOURS = 5
BLOCK = 1024
# Another lab's ordinary cells lie a little further out than unseen cells from home.
PERCENTILE, ALLOWANCE = 99, 1.25


def distances(points: Array, familiar: Array) -> Array:
    """The mean distance to the nearest few familiar cells."""
    result = np.empty(len(points))
    lengths = (familiar**2).sum(axis=1)
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        squared = lengths - 2 * block @ familiar.T + (block**2).sum(axis=1, keepdims=True)
        nearest = np.partition(squared, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
        result[start : start + BLOCK] = np.sqrt(np.maximum(nearest, 0)).mean(axis=1)
    return result


def limit(unseen: Array, familiar: Array) -> float:
    return float(np.percentile(distances(unseen, familiar), PERCENTILE) * ALLOWANCE)
