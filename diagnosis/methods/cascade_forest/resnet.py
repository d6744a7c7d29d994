"""ResNet-50's features of a cell that has been filtered and thresholded."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import cv2
import numpy as np
import torch

from diagnosis.imaging.preparation import GLASS, WORKING_SCALE
from diagnosis.methods import pretrained
from diagnosis.methods.cascade_forest.denoising import adaptive_weighted_mean
from diagnosis.methods.cascade_forest.tsallis import find_thresholds
from diagnosis.methods.parts import Cell, FeatureExtractor
from diagnosis.progress import Progress, quietly, tracked
from diagnosis.results import Array, Pixels

SIDE, THRESHOLDS, BATCH = 112, 3, 16


def segmented(cell: Cell, picture: str) -> Pixels:
    """What the network is shown. Noise is filtered before resizing, which would smear it."""
    native = cell.window(round(SIDE * WORKING_SCALE / cell.microns_per_pixel), cell.microns_per_pixel)
    filtered = adaptive_weighted_mean(native)
    padding = cv2.inRange(native, GLASS, GLASS)
    padding = cv2.morphologyEx(padding, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    filtered[padding > 0] = GLASS
    pixels, padding = (
        cv2.resize(each, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for each in (filtered, padding)
    )
    if picture != "filtered" and (inside := padding == 0).any():
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        levels = np.where(inside, np.digitize(grey, find_thresholds(grey[inside], THRESHOLDS)), THRESHOLDS)
        if picture == "levels":
            for level in np.unique(levels):
                pixels[levels == level] = pixels[levels == level].mean(axis=0)
        pixels[levels == THRESHOLDS] = GLASS
    return pixels.astype(np.uint8, copy=False)


class SegmentedResNet(FeatureExtractor):
    def __init__(self, picture: str = "glass-removed") -> None:
        self.picture = picture

    def fit(self, cells: Sequence[Cell], labels: Array, progress: Progress = quietly) -> Self:
        self.weights_ = pretrained.to_arrays(pretrained.halves("resnet50", pretrained=True))
        return self

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        rows = []
        for start in tracked(range(0, len(cells), BATCH), "Segmenting and describing cells", progress):
            pictures = np.stack([segmented(cell, self.picture) for cell in cells[start : start + BATCH]])
            with torch.inference_mode():
                rows.append(self._network(pretrained.as_input(pictures)).mean(dim=(2, 3)).numpy())
        return np.vstack(rows)

    @cached_property
    def _network(self) -> torch.nn.Module:
        return pretrained.with_arrays(pretrained.halves("resnet50", pretrained=False), self.weights_)
