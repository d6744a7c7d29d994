"""Two textbook cells that CRIC and Herlev nearly lack, composed around real normal nuclei.

Without them every small cell in training is high grade, and every orange one is normal.
A parabasal cell is small, round and blue-green, with a bland nucleus: normal.
A dyskeratotic cell is small and densely orange, with an enlarged, inky nucleus: abnormal.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from diagnosis.datasets import Mark
from diagnosis.datasets.specimen import CYTOPLASM, NUCLEUS
from diagnosis.labels import NORMAL, UNGRADED
from diagnosis.results import Array
from diagnosis.training.scenes import SCENE_SCALE, Scene, View

SOURCE = "composed"
SIZE = 200
PER_DONOR = 4
DONOR_CELL = 12_000  # scene pixels: a mature cell, whose cytoplasm can be cut down
PYKNOTIC_NUCLEUS = 500
# Optical densities of red, green and blue.
TEAL, VIOLET = np.array([1.5, 0.75, 0.65]), np.array([1.2, 1.2, 0.55])
ORANGE, ROSE = np.array([0.25, 1.1, 1.65]), np.array([0.45, 1.5, 1.05])


def compose_small_cells(scenes: Sequence[Scene]) -> list[Scene]:
    random = np.random.default_rng(0)
    donors = [
        scene
        for scene in scenes
        if scene.mask is not None and scene.labels == [NORMAL] and np.count_nonzero(scene.mask) > DONOR_CELL
    ]
    return [_compose(donor, random) for donor in donors for _ in range(PER_DONOR)]


def _compose(donor: Scene, random: Generator) -> Scene:
    assert donor.mask is not None
    area = np.count_nonzero(donor.mask == NUCLEUS)
    keratinised = area < PYKNOTIC_NUCLEUS or random.random() < 0.15
    nuclear_area = random.uniform(35, 95) if keratinised else random.uniform(35, 80)  # µm²
    view = View(donor.points[0], SIZE, SCENE_SCALE**2 * np.sqrt(area / nuclear_area), random)
    if keratinised:
        view.linear = np.diag([random.uniform(1, 1.3), random.uniform(0.8, 1)]) @ view.linear
    nucleus = cv2.GaussianBlur(view.render_mask(donor.mask == NUCLEUS), (0, 0), 1)[..., None]
    density = -np.log((view.render(donor.pixels) + 4.0) / 259)
    cytoplasm = view.render_mask(donor.mask == CYTOPLASM) > 0.9
    grey = density.mean(axis=2, keepdims=True)
    grain = np.where(cytoplasm[..., None], grey - np.median(grey[cytoplasm]), 0)
    chromatin = grey - np.median(grey[nucleus > 0.5])

    cell_area = nuclear_area * (random.uniform(3, 9) if keratinised else random.uniform(5, 12))
    cover = _blob(cell_area, 0.06 if keratinised else 0.03, random)
    cover = np.maximum(cover, cv2.dilate(nucleus, np.ones((7, 7)))[..., None])
    one, other = (ORANGE, ROSE) if keratinised else (TEAL, VIOLET)
    stain = (one + (other - one) * random.random()) * random.uniform(0.6 if keratinised else 0.2, 1.2)
    ink = random.uniform(0.8, 1.6) if keratinised else random.uniform(0.15, 0.6)
    nuclear_stain = stain + ink * (np.array([1.0, 1.15, 0.75]) + random.normal(0, 0.1, 3))
    inside = (stain + grain) * (1 - nucleus) + (nuclear_stain + chromatin) * nucleus
    around = random.uniform(0, 0.9) ** 2 * (stain + random.normal(0, 0.15, 3)) + np.flip(grain, 0) * 0.5
    pixels = 259 * np.exp(-np.maximum(inside * cover + around * (1 - cover), 0)) - 4

    mask = np.select([nucleus[..., 0] > 0.5, cover[..., 0] > 0.5], [NUCLEUS, CYTOPLASM]).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    box = np.s_[top : top + height, left : left + width]
    point, label = (SIZE - 1) / 2 - np.array([left, top]), UNGRADED if keratinised else NORMAL
    specimen = replace(donor.specimen, source=SOURCE, marks=[Mark(float(point[0]), float(point[1]), label)])
    return Scene(
        specimen, np.clip(pixels[box], 0, 255).astype(np.uint8), point[None], [label], mask[box].copy()
    )


def _blob(area: float, unevenness: float, random: Generator) -> Array:
    radius = np.sqrt(area / np.pi) / SCENE_SCALE
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    waves = [random.normal(0, unevenness) * np.cos(k * angles + random.uniform(0, 6.3)) for k in (2, 3, 4)]
    reach = radius * (1 + sum(waves) + random.uniform(0, 0.2) * np.cos(2 * angles))
    corners = (
        SIZE / 2 + random.normal(0, 0.12 * radius, 2) + reach[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    )
    cover = cv2.fillPoly(np.zeros((SIZE, SIZE), np.float32), [corners.astype(np.int32)], (1,))
    return cv2.GaussianBlur(cover, (0, 0), random.uniform(1, 3))[..., None]
