"""Paints one cell of a type around a real nucleus, in optical density."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from diagnosis.cells.masks import NUCLEUS
from diagnosis.labels import NORMAL
from diagnosis.results import Array
from diagnosis.training.augment import DENSITY, jittered
from diagnosis.training.cell_types import CellType
from diagnosis.training.scenes import SCENE_SCALE, Scene, View

HAEMATOXYLIN, PLUM = np.array([(1.15, 1.2, 0.65), (0.8, 1.35, 0.85)], np.float32)
THIN_ENOUGH_TO_FOLD = 700  # µm²


@dataclass(frozen=True)
class Painted:
    """Squares, with the nucleus in the middle."""

    density: Array
    cell: Array
    nucleus: Array


def paint_cell(kind: CellType, donor: Scene, stain: Array, random: Generator) -> Painted:
    nuclear_area = _between(kind.nuclear_area, random)
    area = nuclear_area / _between(kind.nc_ratio, random)
    radius, nuclear_radius = (np.sqrt(each / np.pi) / SCENE_SCALE for each in (area, nuclear_area))
    size = 2 * round(1.6 * radius) + 9
    nucleus, chromatin = _nucleus(kind, donor, nuclear_area, size, random)
    middle = size / 2 + np.clip(random.normal(0, 0.25, 2), -0.4, 0.4) * (radius - nuclear_radius)
    outline = _shape(size, middle, radius, random.random() < kind.angular, random)
    cell = np.maximum(outline, cv2.dilate(nucleus, np.ones((3, 3))))

    thickness = _thickness(cell, radius, area > THIN_ENOUGH_TO_FOLD, random)
    if kind.cavity:
        reach = random.uniform(1.5 * nuclear_radius, max(0.8 * radius, 1.6 * nuclear_radius))
        thickness *= _cavity(size, (middle + size / 2) / 2, reach, random)
    elif random.random() < 0.25:  # inflammation's halo is narrow and vague, and means nothing
        halo = _blur(_shape(size, size / 2, 1.4 * nuclear_radius, False, random), 3)
        thickness *= 1 - random.uniform(0.1, 0.4) * halo
    thickness *= 1 - random.uniform(0, 0.2) * nucleus
    tint = _noise(size, radius, random)[..., None] * random.normal(0, 0.1, 3).astype(np.float32)
    ink = (HAEMATOXYLIN + (PLUM - HAEMATOXYLIN) * random.random()) * _between(kind.ink, random)
    density = thickness[..., None] * stain * (1 + tint) + (nucleus * chromatin)[..., None] * ink
    return Painted(_blur(np.maximum(density, 0), random.uniform(0.5, 1.8)), cell, nucleus)


def _nucleus(kind: CellType, donor: Scene, area: float, size: int, random: Generator) -> tuple[Array, Array]:
    """Its cover, and its chromatin as a factor near 1."""
    real = np.asarray(donor.mask == NUCLEUS)
    view = View(donor.points[0], size, SCENE_SCALE**2 * np.sqrt(real.sum() / area), random)
    cover, grey = view.render_mask(real), DENSITY[view.render(donor.pixels)[..., 1]]
    radius = np.sqrt(area / np.pi) / SCENE_SCALE
    cover = np.clip((_blur(cover, radius / 4) - 0.45) * radius / 3 + 0.5, 0, 1)  # the masks are jagged
    core = _blur(cover, 1.5) ** 4
    level = np.average(grey, weights=core)
    chromatin = 1 + core * (grey - level) / (level + 0.2) * random.uniform(1, 2.5)
    chromatin += random.uniform(0, 0.9) * (cover - _blur(cover, 1.5))  # the membrane
    if kind.label == NORMAL:
        chromatin += random.uniform(0, 0.12) * _noise(size, 2, random)
        if random.random() < 0.25:
            nucleolus = _shape(size, size / 2 + random.normal(0, radius / 4, 2), 2.5, False, random)
            chromatin += random.uniform(0.3, 1) * nucleolus
        return cover, chromatin
    chromatin += random.uniform(0.03, 0.3) * _noise(size, random.uniform(2.5, 6), random)
    grid = np.indices((size, size), np.float32)[::-1]
    dent = float(radius * random.uniform(0.03, 0.17))
    x, y = (axis + dent * _noise(size, radius, random) for axis in grid)
    cover, chromatin = (cv2.remap(each, x, y, cv2.INTER_LINEAR) for each in (cover, chromatin))
    if kind.cavity and random.random() < 0.3:  # two nuclei
        twin = np.roll(cover[::-1, ::-1], round(radius * random.uniform(1.1, 1.7)), random.integers(2))
        chromatin = chromatin + 0.4 * cover * twin
        cover = np.maximum(cover, twin)
    return cover, chromatin


def _thickness(cell: Array, radius: float, folds: bool, random: Generator) -> Array:
    size = len(cell)
    inward = cv2.distanceTransform((cell > 0.5).astype(np.uint8), cv2.DIST_L2, 3) / radius
    thickness = 1 + random.uniform(-0.5, 0.6) * np.exp(-inward / random.uniform(0.08, 0.4))
    for grain, most in ((radius / 2, 0.2), (8, 0.12), (2.5, 0.12)):
        thickness += random.uniform(0, most) * _noise(size, grain, random)
    if random.random() < 0.25:  # vacuoles, or granules
        spots = np.clip(_noise(size, random.uniform(3, 10), random) - 1.4, 0, 0.5)
        thickness += random.choice([-1, 2]) * spots
    for _ in range(random.integers(6) if folds else 0):
        angle, along = random.uniform(0, 2 * np.pi), np.arange(size, dtype=np.float32) - size / 2
        across = along * np.cos(angle) + along[:, None] * np.sin(angle) + 5 * _noise(size, 50, random)
        ridge = np.exp(-(((across - random.uniform(0.2, 1) * radius) / random.uniform(1.5, 9)) ** 2))
        thickness += ridge * random.uniform(0.3, 1.8) * np.clip(0.5 + _noise(size, 40, random), 0, 1.5)
    return np.maximum(thickness, 0.1) * cell


def _cavity(size: int, middle: Array, radius: float, random: Generator) -> Array:
    """A koilocyte's clear space, and the dense rim around it, as a factor."""
    hole = _blur(_shape(size, middle, radius, random.random() < 0.5, random), random.uniform(1, 4))
    rim = np.clip(2 * _blur(hole, random.uniform(3, 9)), 0, 1) * (1 - hole)
    return 1 - random.uniform(0.25, 0.85) * hole + random.uniform(0.1, 0.9) * rim


def _shape(size: int, middle: Array | float, radius: float, angular: bool, random: Generator) -> Array:
    count = int(random.integers(5, 9)) if angular else 32
    angles = (np.arange(count) + random.uniform(-0.3, 0.3, count) * angular) * 2 * np.pi / count
    waves = sum(random.normal(0, 0.03) * np.cos(k * angles + random.uniform(0, 6.3)) for k in (2, 3, 4))
    reach = radius * (1 + waves + angular * random.uniform(-0.05, 0.22, count))
    stretch = jittered(random, 0.13)
    corners = reach * (stretch * np.cos(angles) + 1j * np.sin(angles) / stretch)
    corners *= np.exp(1j * random.uniform(0, 2 * np.pi))
    polygon = np.rint(middle + np.column_stack([corners.real, corners.imag])).astype(np.int32)
    filled = cv2.fillPoly(np.zeros((size, size), np.float32), [polygon], (1,))
    rounded = _blur(filled, 1 + radius / 25)
    return np.clip((rounded - 0.5 + 0.06 * angular * _noise(size, 9, random)) * 6 + 0.5, 0, 1)


def _noise(size: int, grain: float, random: Generator) -> Array:
    coarse = random.standard_normal((int(size / grain) + 2,) * 2, np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _blur(image: Array, spread: float) -> Array:
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), spread)


def _between(span: tuple[float, float], random: Generator) -> float:
    return float(np.exp(random.uniform(*np.log(span))))
