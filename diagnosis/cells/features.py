"""One row of numbers for each cell: what is stored with it, and what the classifier reads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from diagnosis.cells import descriptors
from diagnosis.cells.outlines import COLOUR_COUNT, SHAPE_COUNT, Segmentation, outline
from diagnosis.imaging.preparation import CELL_WINDOW, OUTLINE_WINDOW
from diagnosis.labels import HIGH_GRADE, NETWORK_CLASSES
from diagnosis.networks.runtime import Networks
from diagnosis.results import Array, Pixels

BACKBONES = 3
POOLED = 192  # of the backbones' 3,100 pooled numbers, so that a cell takes under a kilobyte
WIDTHS = {
    "logits": BACKBONES * len(NETWORK_CLASSES),
    "pooled": POOLED,
    "texture": descriptors.COUNT,
    "shape": SHAPE_COUNT,
    "colour": COLOUR_COUNT,
}
BLOCK_OF_COLUMN = np.repeat(list(WIDTHS), list(WIDTHS.values()))
COUNT = len(BLOCK_OF_COLUMN)
ABNORMAL_ODDS = np.arange(1, BACKBONES + 1) * len(NETWORK_CLASSES) - 1  # Each backbone's last column.


@dataclass(frozen=True)
class Projection:
    mean: Array
    axes: Array
    # Another method's features of the same cells, which follow the COUNT columns that all models share.
    further: Callable[[Pixels, list[Segmentation]], Array] | None = None


def middles(windows: Pixels) -> Pixels:
    start = (OUTLINE_WINDOW - CELL_WINDOW) // 2
    return windows[:, start : start + CELL_WINDOW, start : start + CELL_WINDOW]


def run_backbones(networks: Networks, windows: Pixels) -> tuple[Array, Array]:
    return classify(networks, middles(windows))


def classify(networks: Networks, cell_windows: Pixels) -> tuple[Array, Array]:
    """Each backbone's log chances, and all their pooled maps side by side."""
    logits, *pooled = networks.classify(cell_windows)
    return logits - np.logaddexp.reduce(logits, axis=2, keepdims=True), np.hstack(pooled)


def verdicts(logits: Array) -> Array:
    """What the backbones say together: the log odds of a lesion and of a cell, and high grade's chance."""
    lesion = np.logaddexp.reduce(logits[..., 1:-1], axis=2)
    cell = np.logaddexp(lesion, logits[..., 0]) - logits[..., -1]
    high_grade = np.exp(logits[..., np.isin(NETWORK_CLASSES, HIGH_GRADE)]).sum(axis=2)
    return np.stack([lesion - logits[..., 0], cell, high_grade], axis=2).mean(axis=1)


def fuse(
    networks: Networks, projection: Projection, windows: Pixels, logits: Array, pooled: Array
) -> tuple[Array, list[Segmentation]]:
    segmentations = [outline(*pair) for pair in zip(windows, networks.segment(windows), strict=True)]
    blocks = [
        network_columns(projection, logits, pooled),
        descriptors.describe_texture(middles(windows)),
        np.array([cell.shape for cell in segmentations]),
        np.array([cell.colour for cell in segmentations]),
    ]
    if projection.further:
        blocks.append(projection.further(windows, segmentations))
    return np.hstack(blocks).astype(np.float16), segmentations


def network_columns(projection: Projection, logits: Array, pooled: Array) -> Array:
    # Against NILM, so that doubt about whether it is a cell does not read as a grade.
    odds = np.dstack([logits[..., 1:], np.logaddexp.reduce(logits[..., 1:-1], axis=2)])
    odds = (odds - logits[..., :1]).reshape(len(logits), -1)
    return np.hstack([odds, (pooled - projection.mean) @ projection.axes])
