"""Drawn Pap fields, for demonstrations and tests. No real specimen is involved.

Stains absorb light, so each thing adds its optical density to the field, and overlaps darken as on glass.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from diagnosis.datasets.drawn_cells import MICRONS_PER_PIXEL, PATCH, Painter
from diagnosis.labels import NORMAL
from diagnosis.results import Array, Pixels

WIDTH, HEIGHT = 1280, 960
GLASS = np.array([241, 241, 246], np.float32)
NUCLEUS_SPACING = 34 / MICRONS_PER_PIXEL


@dataclass(frozen=True)
class DrawnField:
    pixels: Pixels
    nuclei: list[tuple[int, int, str]]  # x, y and the kind of cell that was drawn there
    microns_per_pixel: float = MICRONS_PER_PIXEL


def draw_field(
    seed: int, *, normal: int = 18, koilocytes: int = 0, high_grade: int = 0, leukocytes: int = 14
) -> DrawnField:
    """The same arguments always give the same field. A field has room for about 30 cells."""
    random = np.random.default_rng(seed)
    painter = Painter(random)
    density = np.zeros((HEIGHT + PATCH, WIDTH + PATCH, 3), np.float32)
    nuclei: list[tuple[int, int, str]] = []

    def lay(patch: Array, x: int, y: int) -> None:
        density[y : y + PATCH, x : x + PATCH] += patch

    def free_place(margin: int) -> tuple[int, int]:
        places = random.integers((margin, margin), (WIDTH - margin, HEIGHT - margin), (400, 2))
        gaps = np.linalg.norm(places[:, None] - [(-WIDTH, 0), *(cell[:2] for cell in nuclei)], axis=2).min(1)
        x, y = places[np.argmax(np.minimum(gaps, NUCLEUS_SPACING))]
        return int(x), int(y)

    for first in range(0, high_grade, 3):  # high-grade cells are shed in small groups
        centre, turn = free_place(170), random.uniform(0, 2 * np.pi)
        for member in range(min(3, high_grade - first)):
            angle, reach = turn + member * 2.1, random.uniform(40, 54)
            x, y = int(centre[0] + reach * np.cos(angle)), int(centre[1] + reach * np.sin(angle))
            lay(painter.high_grade_cell(), x, y)
            nuclei.append((x, y, "HSIL"))
    for count, paint, label, margin in (
        (koilocytes, painter.koilocyte, "LSIL", 130),
        (normal, painter.squamous_cell, NORMAL, 40),
    ):
        for _ in range(count):
            x, y = free_place(margin)
            lay(paint(), x, y)
            nuclei.append((x, y, label))
    for _ in range(leukocytes):
        lay(painter.leukocyte(), int(random.integers(WIDTH)), int(random.integers(HEIGHT)))

    edge = PATCH // 2
    return DrawnField(_photograph(density[edge:-edge, edge:-edge], random), nuclei)


def _photograph(density: Array, random: np.random.Generator) -> Pixels:
    """Add mucus and specks of debris, then the softness and the noise of a camera."""
    strands = cv2.resize(
        random.standard_normal((26, 7), np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC
    )
    specks = cv2.GaussianBlur((random.random((HEIGHT, WIDTH)) < 2e-4).astype(np.float32), (0, 0), 1.3)
    dirt = 0.022 * np.maximum(strands, 0) + 2.5 * specks
    density = density + dirt[..., None] * np.array([1.2, 1.0, 0.75], np.float32)
    light = cv2.GaussianBlur(GLASS * np.exp(-density), (0, 0), 0.7)
    return np.clip(light + 8 + random.normal(0, 1.6, (HEIGHT, WIDTH, 1)) - 8 * light / 255, 0, 255).astype(
        np.uint8
    )
