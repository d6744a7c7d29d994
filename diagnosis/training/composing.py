"""Clumps of textbook cells, painted around Herlev's real nuclei.

CRIC and Herlev nearly lack parabasal and metaplastic cells, koilocytes and small keratinised cells.
Without them every small cell in training is high grade, and every orange one is normal. The common
types are painted too, so that being painted says nothing about a cell's label.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from diagnosis.cells.masks import CYTOPLASM, NUCLEUS
from diagnosis.datasets import Mark
from diagnosis.labels import NORMAL
from diagnosis.results import Array
from diagnosis.training.cell_types import CELL_TYPES, INTERMEDIATE, CellType
from diagnosis.training.painting import Painted, paint_cell
from diagnosis.training.scenes import COMPOSED, Scene

SMALLEST_DONOR = 400  # scene pixels of nucleus: a smaller one has no chromatin to lend
STRANGERS = 0.15  # the share of a clump's cells that are ordinary ones


def compose_clumps(scenes: Sequence[Scene], seeds: range) -> list[Scene]:
    donors = [scene for scene in scenes if np.count_nonzero(scene.mask == NUCLEUS) > SMALLEST_DONOR]
    by_health = {
        healthy: [donor for donor in donors if (donor.labels == [NORMAL]) == healthy]
        for healthy in (True, False)
    }
    if not all(by_health.values()):
        return []
    return [_clump(by_health, np.random.default_rng(seed)) for seed in seeds]


def _clump(donors: dict[bool, list[Scene]], random: Generator) -> Scene:
    main = CELL_TYPES[random.choice(len(CELL_TYPES), p=[kind.share for kind in CELL_TYPES])]
    company = random.integers(main.company + 1)
    kinds = [main, *(INTERMEDIATE if random.random() < STRANGERS else main for _ in range(company))]
    stains = {kind: _stain(kind, random) for kind in (main, INTERMEDIATE)}
    cells, places = [], np.empty((0, 2), int)
    for kind in kinds:
        pool = donors[kind.label == NORMAL]
        donor = pool[random.integers(len(pool))]
        stain = stains[kind] * np.exp(random.normal(0, 0.15) + random.normal(0, 0.07, 3))
        cells.append(paint_cell(kind, donor, stain.astype(np.float32), random))
        places = np.vstack([places, _beside(cells, places, random)])

    halves = np.array([len(cell.cell) // 2 for cell in cells])[:, None]
    places -= (places - halves).min(axis=0)
    width, height = (places + halves).max(axis=0) + 1
    density, mask = np.zeros((height, width, 3), np.float32), np.zeros((height, width), np.uint8)
    boxes = []
    for cell, (left, top) in zip(cells, places - halves, strict=True):
        square = np.s_[top : top + len(cell.cell), left : left + len(cell.cell)]
        # Cells that lie together flatten each other, so their stain does not quite add up.
        density[square] += cell.density - 0.5 * np.minimum(density[square], cell.density)
        parts = np.select([cell.nucleus > 0.5, cell.cell > 0.1], [NUCLEUS, CYTOPLASM])
        mask[square] = np.maximum(mask[square], parts)
        x, y, across, down = cv2.boundingRect(parts.astype(np.uint8))
        boxes.append([left + x, top + y, left + x + across, top + y + down])

    left, top, width, height = cv2.boundingRect(mask)
    kept = np.s_[top : top + height, left : left + width]
    points, labels = places - np.array([left, top], float), [kind.label for kind in kinds]
    marks = [Mark(x, y, label) for (x, y), label in zip(points.tolist(), labels, strict=True)]
    pixels = np.clip(259 * np.exp(-density[kept]) - 4, 0, 255).astype(np.uint8)
    specimen = replace(donor.specimen, source=COMPOSED, marks=marks)
    return Scene(specimen, pixels, points, labels, mask[kept].copy(), np.array(boxes) - [left, top] * 2)


def _stain(kind: CellType, random: Generator) -> Array:
    one, other = random.choice(kind.stains, 2)
    return (one + (other - one) * random.uniform(0, 0.5)) * random.uniform(*kind.depth)


def _beside(cells: list[Painted], places: Array, random: Generator) -> Array:
    """A place for the last cell: against one of the others, and as clear of the rest as a few tries find."""
    if not len(places):
        return np.zeros(2, int)
    *radii, radius = (np.sqrt(cell.cell.sum() / np.pi) for cell in cells)
    touching = np.array(radii) + radius
    hosts, angles = random.integers(len(places), size=4), random.uniform(0, 2 * np.pi, 4)
    steps = (touching[hosts] * random.uniform(0.6, 1, 4))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    tries = places[hosts] + steps
    room = (np.linalg.norm(tries[:, None] - places, axis=2) / touching).min(axis=1)
    return np.rint(tries[room.argmax()]).astype(int)
