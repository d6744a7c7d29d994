"""The files that another method adds to a model folder. Each is read when first needed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from diagnosis.datasets.specimen import CYTOPLASM, NUCLEUS
from diagnosis.examples import Examples
from diagnosis.outlines import Outlined
from diagnosis.preparation import WORKING_SCALE
from diagnosis.results import Array, Pixels

if TYPE_CHECKING:
    from diagnosis.methods.parts import Cell, Describer
    from diagnosis.methods.scorer import Scorer

DESCRIBER, SCORER, REMEMBERED = METHOD_FILES = ("describer.npz", "scorer.npz", "remembered.npz")
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Served:
    name: str
    folder: Path

    @cached_property
    def describer(self) -> "Describer":
        """It may import torch, so only a worker asks for it."""
        return self._part(DESCRIBER)

    @cached_property
    def scorer(self) -> "Scorer":
        return self._part(SCORER)

    def remembered(self) -> tuple[Examples, Array]:
        """The public cells that were mixed in, and the groups on which the describer was tuned."""
        with np.load(self.folder / REMEMBERED) as file:
            arrays = dict(file)
        tuned_on = arrays.pop("tuned_on")
        return Examples(**arrays), tuned_on

    def describe(self, windows: Pixels, outlined: Sequence[Outlined]) -> Array:
        return self.describer.transform(outlined_cells(windows, outlined))

    def digest(self, name: str) -> bytes:
        with (self.folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    def _part(self, name: str) -> Any:
        from diagnosis.methods.storing import load_part  # the default model starts without scikit-learn

        return load_part(self.folder / name)


def outlined_cells(windows: Pixels, outlined: Sequence[Outlined]) -> list["Cell"]:
    """What a served method is shown: each window, with the segmenter's outlines as its mask."""
    from diagnosis.methods.parts import Cell

    cells = []
    for window, edges in zip(windows, outlined, strict=True):
        mask = np.zeros(window.shape[:2], np.uint8)
        for value, edge in ((CYTOPLASM, edges.cytoplasm), (NUCLEUS, edges.nucleus)):
            corners = np.rint(edge * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(mask, [corners], (value,), shift=SUBPIXEL_BITS)
        cells.append(Cell(window, WORKING_SCALE, mask=mask))
    return cells
