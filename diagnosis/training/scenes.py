"""Specimens made ready for training, and random views of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from diagnosis.datasets import Specimen
from diagnosis.imaging.preparation import GLASS, WORKING_SCALE, balance, resize
from diagnosis.labels import HIGH_GRADE, NORMAL, NOT_A_CELL
from diagnosis.results import Array, Pixels

SCENE_SCALE = 0.25  # µm a pixel; finer than the working scale, so that a view can zoom in
WORKING_ZOOM = SCENE_SCALE / WORKING_SCALE
# Model-labelled marks, which say only what a candidate is not: abnormal, high grade, or neither.
NOT_ABNORMAL, NOT_HIGH_GRADE, UNLABELLED = "not-abnormal", "not-high-grade", "unlabelled"
MINED = (NOT_A_CELL, NOT_ABNORMAL, NOT_HIGH_GRADE, UNLABELLED)


@dataclass
class Scene:
    specimen: Specimen
    pixels: Pixels
    points: Array
    labels: list[str]
    mask: Pixels | None
    boxes: Array | None = None  # left, top, right and bottom of each cell, where they are known
    emphasis: Array | None = None  # how many times as often as its like each mark is drawn

    @classmethod
    def of(cls, specimen: Specimen) -> "Scene":
        if specimen.microns_per_pixel is None:
            raise ValueError(f"{specimen.name} has no scale.")
        factor = specimen.microns_per_pixel / SCENE_SCALE
        pixels = resize(balance(specimen.load()), factor)
        points = (np.array([(mark.x, mark.y) for mark in specimen.marks]).reshape(-1, 2) + 0.5) * factor - 0.5
        mask: Array | None = None
        if specimen.load_mask:
            mask = cv2.resize(
                specimen.load_mask(), pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
            )
        boxes = np.array(specimen.boxes) * factor if specimen.boxes else None
        return cls(specimen, pixels, points, [mark.label for mark in specimen.marks], mask, boxes)

    @property
    def is_field(self) -> bool:
        return self.specimen.kind == "field"

    @property
    def origin(self) -> str:
        """A crop with a mask is `cut_out`, one that is a cell's box is `boxed`, and all else is `marked`."""
        if self.mask is not None:
            return "cut_out"
        return "marked" if self.is_field or self.boxes is None else "boxed"

    def at_working_scale(self) -> tuple[Pixels, Array]:
        return resize(self.pixels, WORKING_ZOOM), (self.points + 0.5) * WORKING_ZOOM - 0.5

    def random_point(self, random: Generator) -> Array:
        return random.uniform(0.05, 0.95, 2) * self.pixels.shape[1::-1]


class View:
    """A square of a scene at some scale, turned and mirrored at random."""

    def __init__(self, centre: Array, size: int, microns_per_pixel: float, random: Generator) -> None:
        angle = random.uniform(0, 2 * np.pi) if random.random() < 0.6 else random.integers(4) * np.pi / 2
        stretch = np.exp(random.normal(0, 0.04))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        self.zoom = SCENE_SCALE / microns_per_pixel
        self.linear = turn @ np.diag([stretch * random.choice([-1, 1]), 1 / stretch]) * self.zoom
        self.centre, self.size = centre, size

    def place(self, points: Array) -> Array:
        return (points - self.centre) @ self.linear.T + (self.size - 1) / 2

    def render(self, image: Array, beyond: Sequence[int] = GLASS) -> Array:
        # Warping at a finer grid first keeps fine detail from aliasing.
        finer = max(1, round(1 / self.zoom))
        linear, size = self.linear * finer, self.size * finer
        matrix = np.column_stack([linear, (size - 1) / 2 - linear @ self.centre])
        warped = cv2.warpAffine(image, matrix, (size, size), borderValue=beyond)
        return cv2.resize(warped, (self.size, self.size), interpolation=cv2.INTER_AREA)

    def render_mask(self, mask: Array) -> Array:
        return self.render(mask.astype(np.float32), beyond=(0,))


class CellDraw:
    """Draws marked cells so that each kind gets its share, and no one smear crowds out the rest."""

    def __init__(self, scenes: Sequence[Scene], shares: dict[str, float]) -> None:
        self.cells = [(scene, index) for scene in scenes for index in range(len(scene.labels))]
        kinds = [_kind(scene.labels[index]) for scene, index in self.cells]
        strata = [(kind, scene.specimen.group) for kind, (scene, _) in zip(kinds, self.cells, strict=True)]
        sizes = Counter(strata)
        weights = np.array([sizes[stratum] ** -0.3 for stratum in strata])
        weights *= [1 if scene.emphasis is None else scene.emphasis[index] for scene, index in self.cells]
        for kind in set(kinds):
            members = np.array(kinds) == kind
            weights[members] *= shares.get(kind, 0) / weights[members].sum()
        self.cumulative = np.cumsum(weights)

    def __bool__(self) -> bool:
        return bool(self.cells) and bool(self.cumulative[-1] > 0)

    def __call__(self, random: Generator) -> tuple[Scene, int]:
        return self.cells[np.searchsorted(self.cumulative, random.uniform(0, self.cumulative[-1]))]


class MixedDraw:
    """Draws from each origin of scenes in fixed shares, as far as each is there."""

    def __init__(self, scenes: Sequence[Scene], **parts: tuple[float, dict[str, float]]) -> None:
        draws = [
            (CellDraw([scene for scene in scenes if scene.origin == origin], shares), weight)
            for origin, (weight, shares) in parts.items()
        ]
        self.draws = [draw for draw, _ in draws if draw]
        self.cumulative = np.cumsum([weight for draw, weight in draws if draw])

    def __bool__(self) -> bool:
        return bool(self.draws)

    def __call__(self, random: Generator) -> tuple[Scene, int]:
        return self.draws[np.searchsorted(self.cumulative, random.uniform(0, self.cumulative[-1]))](random)


def _kind(label: str) -> str:
    if label in (NORMAL, *MINED):
        return label
    return "high" if label in HIGH_GRADE else "other"
