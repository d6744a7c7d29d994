"""Teaches the detector where epithelial nuclei are."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.cells.candidates import STRIDE
from diagnosis.imaging.preparation import WORKING_SCALE
from diagnosis.labels import HIGH_GRADE, NORMAL, NOT_A_CELL
from diagnosis.results import Array
from diagnosis.training import augment, dirt
from diagnosis.training.scenes import CellDraw, MixedDraw, Scene, View

SIZE = 128
HEAT_GRID = np.s_[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
# In working pixels. An abnormal nucleus is larger, so its mark strays further from its middle.
PEAK_WIDTH, ABNORMAL_PEAK_WIDTH = 4.5, 5.5
# Missing a high-grade nucleus costs most, and they are the hardest to tell from leukocytes.
MISS_COST = {NORMAL: 4.0} | dict.fromkeys(HIGH_GRADE, 12.0)
OTHER_MISS_COST = 10.0
CROWDED_PEAK, NARROWEST_PEAK = 0.19, 2.8  # of the way to the next nucleus, so that a clump's peaks stay apart
ALONE_SHARE, PASTED_SHARE, SMUDGED_SHARE = 0.12, 0.25, 0.3
LUMPY_SHARE, GRANULAR_SHARE = 0.12, 0.1


class DetectionTask:
    name = "detector"
    steps = 1100
    batch = 12
    learning_rate = 1.5e-3

    def __init__(self, scenes: Sequence[Scene], teacher: nn.Module | None = None) -> None:
        """The teacher answers for the parts of an image that nobody has marked."""
        shares = {NORMAL: 0.33, "other": 0.37, "high": 0.3, NOT_A_CELL: 0.2}
        self.marked = CellDraw([scene for scene in scenes if scene.origin == "marked"], shares)
        self.cut_outs = MixedDraw(scenes, cut_out=(0.45, shares | {"high": 0.6}), boxed=(0.55, shares))
        self.teacher = teacher

    def example(self, random: Generator) -> tuple[Array, ...]:
        is_alone = bool(self.cut_outs) and random.random() < ALONE_SHARE
        scene, index = (self.cut_outs if is_alone else self.marked)(random)
        is_tight = random.random() < (1 if is_alone else 0.06)
        centre = scene.points[index] + random.uniform(-90, 90, 2)
        if scene.is_field and not is_tight and random.random() < 0.2:
            centre = scene.random_point(random)
        view = View(centre, SIZE, WORKING_SCALE * augment.jittered(random, 0.13), random)
        pixels = view.render(scene.pixels)
        heat, cost, known = _targets(view.place(scene.points), scene.labels)
        if scene.specimen.complete or scene.mask is not None:
            known[:] = 1
        if random.random() < SMUDGED_SHARE:
            pixels = dirt.smudge(pixels, random.uniform(0, SIZE, 2), random)
        if random.random() < LUMPY_SHARE:
            pixels = _add_lump(pixels, heat, known, random)
        if random.random() < GRANULAR_SHARE:
            pixels = dirt.granules(pixels, random)
        frame = augment.tight_frame(scene, index, view, random) if is_tight else None
        if frame is not None:
            heat *= frame[HEAT_GRID]
            known[frame[HEAT_GRID] == 0] = 1
        elif self.cut_outs and not is_alone and random.random() < PASTED_SHARE:
            pixels = self._add_cut_out(pixels, heat, cost, known, random)
        return augment.another_lab(pixels, random, frame), heat, cost, known

    def _add_cut_out(self, pixels: Array, heat: Array, cost: Array, known: Array, random: Generator) -> Array:
        scene, index = self.cut_outs(random)
        is_masked = scene.mask is not None
        scale = WORKING_SCALE * (random.uniform(1, 1.5) if is_masked else random.uniform(0.85, 1.2))
        view = View(scene.points[index] + random.uniform(-80, 80, 2), SIZE, scale, random)
        cover = augment.silhouette(scene, index, view, random)
        added, added_cost, near = _targets(view.place(scene.points), scene.labels)
        heat[:] = np.maximum(heat * (1 - cover[HEAT_GRID]), added)
        cost[:] = np.where(added > 0.05, added_cost, cost)
        # A box may hold a neighbour's nucleus too.
        known[:] = np.where(cover[HEAT_GRID] > 0.5, np.maximum(near, is_masked), known)
        return augment.paste(pixels, view.render(scene.pixels), cover, random, is_masked)

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        heat, cost, known = targets
        logits = network(images)
        losses = known * (
            cost * heat * functional.softplus(-logits) + (1 - heat) * functional.softplus(logits)
        )
        if self.teacher is not None:
            with torch.no_grad():
                taught = self.teacher(images).sigmoid()
            losses = losses + functional.binary_cross_entropy_with_logits(
                logits, taught, 1 - known, reduction="none"
            )
        return losses.mean() * 10


def _add_lump(pixels: Array, heat: Array, known: Array, random: Generator) -> Array:
    place = random.uniform(0, SIZE, 2)
    dirty = dirt.lump(pixels, place, random)
    hidden = (dirty.sum(axis=2) < 0.6 * pixels.sum(axis=2))[HEAT_GRID]
    known[hidden] = heat[hidden] < 0.05  # A nucleus under it may still show.
    return dirty


def _targets(points: Array, labels: list[str]) -> tuple[Array, Array, Array]:
    """The heat map, the cost of a miss at each place, and where a mark settles the answer."""
    outside = abs(points - SIZE / 2).max(axis=1)
    near = np.flatnonzero(outside <= max(0.75 * SIZE, outside.min()))  # The others cost time and add no heat.
    points, labels = points[near], [labels[index] for index in near]
    axis = np.arange(SIZE // STRIDE) * STRIDE + (STRIDE - 1) / 2
    distances = np.hypot(axis - points[:, 0, None, None], axis[:, None] - points[:, 1, None, None])
    is_cell = np.array([label != NOT_A_CELL for label in labels])[:, None, None]
    room = np.maximum(CROWDED_PEAK * KDTree(points).query(points, [2])[0][:, 0], NARROWEST_PEAK)
    widths = np.minimum(np.where(np.array(labels) == NORMAL, PEAK_WIDTH, ABNORMAL_PEAK_WIDTH), room)
    heat = (np.exp(-0.5 * (distances / widths[:, None, None]) ** 2) * is_cell).max(axis=0)
    costs = np.array([MISS_COST.get(label, OTHER_MISS_COST) for label in labels])
    return heat, costs[distances.argmin(axis=0)], (distances.min(axis=0) < 2.5 * PEAK_WIDTH).astype(float)
