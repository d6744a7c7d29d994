"""Feature extractors side by side, and the 81 handcrafted descriptors as one of them."""

from collections.abc import Iterator, Sequence
from typing import Self

import cv2
import numpy as np
from sklearn.base import clone

from diagnosis.cells.descriptors import describe_texture
from diagnosis.cells.masks import NUCLEUS
from diagnosis.imaging.preparation import CELL_WINDOW, WORKING_SCALE
from diagnosis.methods.parts import Cell, FeatureExtractor
from diagnosis.progress import Progress, quietly, tracked
from diagnosis.results import Array, Pixels

FIELD_SIZE = 224


def picture(cell: Cell, size: int, whole: bool) -> Pixels:
    """The whole picture squeezed into a square, or else the middle of the cell at a fixed physical scale."""
    if not whole:
        return cell.window(size, WORKING_SCALE * CELL_WINDOW / size)
    method = cv2.INTER_AREA if min(cell.pixels.shape[:2]) > size else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(cell.pixels, (size, size), interpolation=method), np.uint8)


def batches(
    cells: Sequence[Cell], size: int, whole: bool, stage: str, progress: Progress
) -> Iterator[Pixels]:
    for start in tracked(range(0, len(cells), 16), stage, progress):
        yield np.stack([picture(cell, size, whole) for cell in cells[start : start + 16]])


class Texture(FeatureExtractor):
    def __init__(self, whole: bool = False) -> None:
        self.whole = whole

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        size = FIELD_SIZE if self.whole else CELL_WINDOW
        rows = np.vstack([*map(describe_texture, batches(cells, size, self.whole, "Descriptors", progress))])
        return np.minimum(rows, np.finfo(np.float16).max)


class MaskMeasurements(FeatureExtractor):
    """Measures each cell by itself, within its mask."""

    needs_masks = True

    def measure(self, cell: Cell, mask: Pixels) -> Sequence[float]:
        raise NotImplementedError

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        rows: list[Sequence[float]] = []
        for cell in tracked(cells, "Measuring nuclei and cytoplasm", progress):
            if cell.mask is None or not (cell.mask == NUCLEUS).any():
                raise ValueError("This method needs a mask with a nucleus for every cell.")
            rows.append(self.measure(cell, cell.mask))
        return np.minimum(np.array(rows, np.float32), np.finfo(np.float16).max)


class Joined(FeatureExtractor):
    def __init__(self, parts: Sequence[FeatureExtractor]) -> None:
        self.parts = parts

    @property
    def needs_masks(self) -> bool:  # type: ignore[override]
        return any(part.needs_masks for part in self.parts)

    @property
    def tuned(self) -> bool:  # type: ignore[override]
        return any(part.tuned for part in self.parts)

    def fit(self, cells: Sequence[Cell], labels: Array, progress: Progress = quietly) -> Self:
        self.parts_ = [clone(part).fit(cells, labels, progress) for part in self.parts]
        return self

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        return np.hstack([part.transform(cells, progress) for part in self.parts_])


def parts_of(extractor: FeatureExtractor) -> Sequence[FeatureExtractor]:
    return extractor.parts if isinstance(extractor, Joined) else [extractor]


def stand_ins(extractor: FeatureExtractor) -> list[str]:
    """A sentence for each network that is not the paper's. It belongs beside every figure."""
    networks = [part.network for part in parts_of(extractor) if hasattr(part, "network")]
    if not networks:
        return []
    from diagnosis.methods.pretrained import STAND_INS  # needs torch

    return [STAND_INS[network] for network in networks if network in STAND_INS]
