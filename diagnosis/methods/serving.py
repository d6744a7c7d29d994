"""Opening a model folder of any method. A method's own files are read when they are first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from diagnosis.cells.masks import mask_of
from diagnosis.cells.outlines import Segmentation
from diagnosis.imaging.preparation import WORKING_SCALE
from diagnosis.model.examples import Examples
from diagnosis.model.folder import EXTRACTOR, REMEMBERED, SCORER, Model
from diagnosis.results import Array, Pixels

if TYPE_CHECKING:
    from diagnosis.methods.parts import Cell, FeatureExtractor
    from diagnosis.methods.scorer import Scorer


def load_model(folder: Path | str) -> Model:
    return Model.load(folder, StoredMethod)


@dataclass(frozen=True)
class StoredMethod:
    name: str
    folder: Path

    @cached_property
    def extractor(self) -> "FeatureExtractor":
        """It may import torch, so only a worker asks for it."""
        return self._part(EXTRACTOR)

    @cached_property
    def scorer(self) -> "Scorer":
        return self._part(SCORER)

    def remembered(self) -> tuple[Examples, Array]:
        """The public cells that were mixed in, and the groups on which the extractor was tuned."""
        with np.load(self.folder / REMEMBERED) as file:
            arrays = dict(file)
        tuned_on = arrays.pop("tuned_on")
        return Examples(**arrays), tuned_on

    def features(self, windows: Pixels, segmentations: Sequence[Segmentation]) -> Array:
        return self.extractor.transform(outlined_cells(windows, segmentations))

    def scores(self, features: Array, default: Array, default_abnormal: Array) -> tuple[Array, Array]:
        return self.scorer.scores(features, default, default_abnormal)

    def _part(self, name: str) -> Any:
        from diagnosis.methods.storing import load_part  # The default model starts without scikit-learn.

        return load_part(self.folder / name)


def outlined_cells(windows: Pixels, segmentations: Sequence[Segmentation]) -> list["Cell"]:
    """What a served method is shown: each window, with the segmenter's outlines as its mask."""
    from diagnosis.methods.parts import Cell

    return [
        Cell(window, WORKING_SCALE, mask=mask_of(window.shape, cell.cytoplasm, cell.nucleus))
        for window, cell in zip(windows, segmentations, strict=True)
    ]
