"""Where a cell's outlines come from on the bench. Nothing that drew them has seen a test group."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from diagnosis.datasets.specimen import CYTOPLASM, NUCLEUS
from diagnosis.evaluation.cache import Cache
from diagnosis.evaluation.samples import Samples
from diagnosis.methods import tsallis
from diagnosis.methods.parts import Cell
from diagnosis.model import STARTER, Model
from diagnosis.pipeline import assess, describe
from diagnosis.preparation import OUTLINE_WINDOW, WORKING_SCALE
from diagnosis.progress import Progress
from diagnosis.results import Array, CellFinding, Pixels, Scale

# Cells with their masks, and the seconds that one took.
Outlines = tuple[list[Cell], float]


def supplied(samples: Samples) -> Outlines:
    assert samples.masks
    return [replace(cell, mask=mask) for cell, mask in zip(samples.cells, samples.masks, strict=True)], 0.0


def by_fold_segmenter(
    samples: Samples, train: Array, effort: float, cache: Cache, progress: Progress
) -> Outlines:
    def compute() -> dict[str, Any]:
        from diagnosis.evaluation.fold_segmenter import segment, train_segmenter  # needs torch

        assert samples.masks
        cells, masks = ([column[row] for row in train] for column in (samples.cells, samples.masks))
        network = train_segmenter(cells, masks, effort, progress)
        return _draw_all(samples.cells, partial(segment, network), progress)

    return _unpacked(samples.cells, cache.remember("segmenter", [samples.digest, train, effort], compute))


def by_thresholds(samples: Samples, cache: Cache, progress: Progress) -> Outlines:
    compute = partial(_draw_all, samples.cells, lambda cell: tsallis.outline(cell.pixels), progress)
    return _unpacked(samples.cells, cache.remember("thresholds", samples.digest, compute))


def by_starter(samples: Samples, cache: Cache, progress: Progress) -> Outlines:
    """For a set without masks. Of a field, it gives the cell that the starter finds most suspicious."""
    model = Model.load(STARTER)

    def compute() -> dict[str, Any]:
        started, centres, masks = time.perf_counter(), [], []
        for done, cell in enumerate(samples.cells):
            progress("Outlining the cells", done / len(samples.cells))
            found = _subject(model, cell, samples.fields)
            centres.append((found.x, found.y))
            masks.append(_painted(found, cell.pixels))
        return {"centres": centres, **_packed(masks, started)}

    stored = cache.remember("starter", [samples.digest, model.name], compute)
    cells, seconds = _unpacked(samples.cells, stored)
    if samples.fields:
        cells = [_cut_out(cell, x, y) for cell, (x, y) in zip(cells, stored["centres"].tolist(), strict=True)]
    return cells, seconds


def overlaps(cell: Cell, truth: Pixels) -> tuple[float, float]:
    """Dice of the nucleus, and of the whole cell."""
    assert cell.mask is not None
    pairs = ((cell.mask == NUCLEUS, truth == NUCLEUS), (cell.mask > 0, truth > 0))
    nucleus, whole = (float(2 * (drawn & true).sum() / (drawn.sum() + true.sum())) for drawn, true in pairs)
    return nucleus, whole


def _subject(model: Model, cell: Cell, is_field: bool) -> CellFinding:
    if cell.centre is None:
        scale = Scale(cell.microns_per_pixel, "request")
        if found := assess(model, cell.pixels, scale, "field" if is_field else "cell").cells:
            return found[0]
    height, width = cell.pixels.shape[:2]
    return describe(model, cell.pixels, cell.microns_per_pixel, [cell.centre or (width / 2, height / 2)])[0]


def _painted(found: CellFinding, pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    for value, edge in ((CYTOPLASM, found.cytoplasm), (NUCLEUS, found.nucleus)):
        cv2.fillPoly(mask, [np.rint(np.array(edge) * 16).astype(np.int32)], (value,), shift=4)
    mask[min(found.y, height - 1), min(found.x, width - 1)] = NUCLEUS
    return mask


def _cut_out(field: Cell, x: int, y: int) -> Cell:
    assert field.mask is not None
    reach = round(OUTLINE_WINDOW * WORKING_SCALE / field.microns_per_pixel / 2)
    left, top = max(x - reach, 0), max(y - reach, 0)
    box = np.s_[top : y + reach, left : x + reach]
    return Cell(field.pixels[box], field.microns_per_pixel, (x - left, y - top), field.mask[box])


def _draw_all(cells: Sequence[Cell], draw: Callable[[Cell], Pixels], progress: Progress) -> dict[str, Any]:
    started, masks = time.perf_counter(), []
    for done, cell in enumerate(cells):
        progress("Outlining the cells", done / len(cells))
        masks.append(draw(cell))
    return _packed(masks, started)


def _packed(masks: Sequence[Pixels], started: float) -> dict[str, Any]:
    seconds = (time.perf_counter() - started) / len(masks)
    return {"masks": np.concatenate([mask.ravel() for mask in masks]), "seconds": seconds}


def _unpacked(cells: Sequence[Cell], stored: dict[str, Array]) -> Outlines:
    masks = np.split(stored["masks"], np.cumsum([cell.pixels[..., 0].size for cell in cells])[:-1])
    pairs = zip(cells, masks, strict=True)
    return [replace(cell, mask=mask.reshape(cell.pixels.shape[:2])) for cell, mask in pairs], float(
        stored["seconds"]
    )
