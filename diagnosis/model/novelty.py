"""How far a cell is from everything that the model was trained on."""

import numpy as np

from diagnosis.results import Array

NEIGHBOURS = 5
CHUNK = 256
# The limit allows for this: another lab's ordinary cells lie further out than unseen cells of the same lab.
PERCENTILE, ALLOWANCE = 99, 1.25


def distances(points: Array, training_cells: Array) -> Array:
    """The mean distance to the nearest few. In so many dimensions a matrix product beats any tree."""
    known = training_cells.astype(np.float32, copy=False)
    lengths, means = np.einsum("ij,ij->i", known, known), np.empty(len(points))
    for start in range(0, len(points), CHUNK):
        chunk = points[start : start + CHUNK].astype(np.float32)
        squares = (-2 * chunk) @ known.T
        squares += lengths
        squares.partition(min(NEIGHBOURS, len(known)) - 1, axis=1)
        nearest = squares[:, :NEIGHBOURS] + (chunk * chunk).sum(axis=1, keepdims=True)
        means[start : start + CHUNK] = np.sqrt(np.maximum(nearest, 0)).mean(axis=1)
    return means


def limit(unseen: Array, training_points: Array) -> float:
    return float(np.percentile(distances(unseen, training_points), PERCENTILE) * ALLOWANCE)
