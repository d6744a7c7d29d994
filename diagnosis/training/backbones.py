"""Teaches the three classifying networks together, on the same examples."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.labels import BETHESDA, NETWORK_CLASSES, NORMAL, NOT_A_CELL, UNGRADED
from diagnosis.preparation import CELL_WINDOW, OUTLINE_WINDOW, WORKING_SCALE
from diagnosis.results import Array, Pixels
from diagnosis.training import augment
from diagnosis.training.scenes import CellDraw, Scene, View

# Normal, abnormal and not a cell: the distinctions that matter most, so they are charged twice.
FAMILIES = torch.tensor([0, 1, 1, 1, 1, 1, 2])
SMOOTHING = 0.04
CUT_OUT_SHARE = 0.25


class GradeLesson:
    name = "classifiers"
    steps = 900
    batch = 32
    learning_rate = 1.2e-3

    def __init__(self, scenes: Sequence[Scene], teacher: nn.Module | None = None) -> None:
        """A teacher holds the features near its own, so that stored ones stay meaningful."""
        self.fields = [scene for scene in scenes if scene.is_field]
        shares = {NORMAL: 0.37, "other": 0.31, "high": 0.17, NOT_A_CELL: 0.15}
        self.marked = CellDraw([scene for scene in scenes if scene.mask is None], shares)
        self.cut_outs = CellDraw(
            [scene for scene in scenes if scene.mask is not None], {NORMAL: 0.42, "other": 0.28, "high": 0.3}
        )
        self.teacher = teacher

    def example(self, random: Generator) -> tuple[Array, ...]:
        draw = self.cut_outs if self.cut_outs and random.random() < CUT_OUT_SHARE else self.marked
        scene, index = draw(random)
        return cell_view(scene, index, self.fields, CELL_WINDOW, random), _allowed(scene.labels[index])

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        (allowed,) = targets
        logits, *pooled = network(images)
        chances = logits.log_softmax(dim=2)
        families = functional.one_hot(FAMILIES).to(allowed)
        same_family = (allowed @ families @ families.T).clamp(max=1)
        loss = -SMOOTHING * chances.mean()
        for wanted, weight in ((allowed, 0.5), (same_family, 1.0)):
            loss = loss - weight * (chances + wanted.log()[:, None]).logsumexp(dim=2).mean()
        if self.teacher is None:
            # ShuffleNet has no pretrained weights here, so it also learns from the other two.
            return (
                loss + functional.cross_entropy(logits[:, 2], logits[:, :2].detach().mean(1).softmax(1)) / 3
            )
        with torch.no_grad():
            old_logits, *old_pooled = self.teacher(images)
        # Keeps the ranking of the classes that this example says nothing about.
        others = (1 - allowed[:, None]).clamp(min=1e-9).log()
        kept = -((old_logits + others).softmax(2) * (logits + others).log_softmax(2)).sum(2).mean()
        drift = sum(
            functional.mse_loss(new, old) / old.var() for new, old in zip(pooled, old_pooled, strict=True)
        )
        return loss + kept + 2 * drift


def cell_view(scene: Scene, index: int, fields: Sequence[Scene], size: int, random: Generator) -> Pixels:
    """One cell as another lab might send it: cropped tightly or not, in clean or busy surroundings."""
    point = scene.points[index]
    scale = WORKING_SCALE * augment.jittered(random, 0.1) * (1 if scene.mask is None else 1.1)
    view = View(point + random.normal(0, 3, 2), size, scale, random)
    pixels, chance = view.render(scene.pixels), random.random()
    if not scene.is_field:
        if scene.mask is None or not fields or chance < 0.45:
            return augment.another_lab(pixels, random, augment.frame_of(scene, view))
        onto = augment.backdrop(fields, size, random)
        pixels = augment.paste(onto, pixels, view.render_mask(scene.mask > 0), random)
    elif chance < 0.25:
        return augment.another_lab(pixels, random, augment.tight_frame(view, point, random))
    elif chance < 0.45:
        pixels = augment.clutter(pixels, augment.backdrop(fields, size, random), random)
    return augment.another_lab(pixels, random)


def random_windows(scenes: Sequence[Scene], count: int) -> Pixels:
    random = np.random.default_rng(0)
    cells = [(scene, index) for scene in scenes for index in range(len(scene.labels))]
    fields = [scene for scene in scenes if scene.is_field]
    drawn = [cells[index] for index in random.integers(len(cells), size=count)]
    return np.stack([cell_view(scene, index, fields, OUTLINE_WINDOW, random) for scene, index in drawn])


def _allowed(label: str) -> Array:
    """Which answers count as right. A lab's own label says only that this is something to look at."""
    right = (label,) if label in NETWORK_CLASSES else BETHESDA[1:] if label == UNGRADED else BETHESDA
    return np.isin(NETWORK_CLASSES, right)
