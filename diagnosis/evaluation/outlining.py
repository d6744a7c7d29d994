"""Where a cell's outlines come from on the bench. Nothing that drew them has seen a test group."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from diagnosis.cells.masks import NUCLEUS, mask_of
from diagnosis.cells.matching import points_of
from diagnosis.evaluation.cache import Cache
from diagnosis.evaluation.samples import Samples
from diagnosis.extras import require_extra
from diagnosis.imaging.preparation import OUTLINE_WINDOW, WORKING_SCALE
from diagnosis.methods.cascade_forest import tsallis
from diagnosis.methods.fusion_svm.served import subject_of
from diagnosis.methods.parts import Cell
from diagnosis.model.folder import starter
from diagnosis.progress import Progress, tracked
from diagnosis.results import Array, CellFinding, Pixels

# Cells with their masks, and the seconds that one took.
Outlines = tuple[list[Cell], float]


def supplied(samples: Samples) -> Outlines:
    assert samples.masks
    return [replace(cell, mask=mask) for cell, mask in zip(samples.cells, samples.masks, strict=True)], 0.0


def by_fold_segmenter(
    samples: Samples, train: Array, effort: float, cache: Cache, progress: Progress
) -> Outlines:
    def compute() -> dict[str, Any]:
        require_extra("train", "Training a segmenter in each fold")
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

    def compute() -> dict[str, Any]:
        started, cells = time.perf_counter(), samples.cells
        found = [subject_of(cell, samples.fields) for cell in tracked(cells, "Outlining the cells", progress)]
        masks = [_painted(one, cell.pixels) for one, cell in zip(found, cells, strict=True)]
        return {"centres": points_of(found), **_packed(masks, started)}

    stored = cache.remember("starter", [samples.digest, starter().name], compute)
    cells, seconds = _unpacked(samples.cells, stored)
    if samples.fields:
        cells = [_cut_out(cell, x, y) for cell, (x, y) in zip(cells, stored["centres"].tolist(), strict=True)]
    return cells, seconds


def _painted(found: CellFinding, pixels: Pixels) -> Pixels:
    mask = mask_of(pixels.shape, found.cytoplasm, found.nucleus)
    mask[min(found.y, len(mask) - 1), min(found.x, mask.shape[1] - 1)] = NUCLEUS
    return mask


def _cut_out(field: Cell, x: int, y: int) -> Cell:
    assert field.mask is not None
    reach = round(OUTLINE_WINDOW * WORKING_SCALE / field.microns_per_pixel / 2)
    left, top = max(x - reach, 0), max(y - reach, 0)
    box = np.s_[top : y + reach, left : x + reach]
    return Cell(field.pixels[box], field.microns_per_pixel, (x - left, y - top), field.mask[box])


def _draw_all(cells: Sequence[Cell], draw: Callable[[Cell], Pixels], progress: Progress) -> dict[str, Any]:
    started = time.perf_counter()
    return _packed([draw(cell) for cell in tracked(cells, "Outlining the cells", progress)], started)


def _packed(masks: Sequence[Pixels], started: float) -> dict[str, Any]:
    seconds = (time.perf_counter() - started) / len(masks)
    return {"masks": np.concatenate([mask.ravel() for mask in masks]), "seconds": seconds}


def _unpacked(cells: Sequence[Cell], stored: dict[str, Array]) -> Outlines:
    masks = np.split(stored["masks"], np.cumsum([cell.pixels[..., 0].size for cell in cells])[:-1])
    pairs = zip(cells, masks, strict=True)
    return [replace(cell, mask=mask.reshape(cell.pixels.shape[:2])) for cell, mask in pairs], float(
        stored["seconds"]
    )
