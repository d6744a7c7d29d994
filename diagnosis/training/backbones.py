"""Teaches the three classifying networks together, on the same examples."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.imaging.preparation import CELL_WINDOW, OUTLINE_WINDOW, WORKING_SCALE
from diagnosis.labels import BETHESDA, NETWORK_CLASSES, NORMAL, NOT_A_CELL, UNGRADED
from diagnosis.results import Array, Pixels
from diagnosis.training import augment
from diagnosis.training.scenes import MixedDraw, Scene, View

# Normal, abnormal and not a cell: the distinctions that matter most, so they are charged twice.
FAMILIES = torch.tensor([0, 1, 1, 1, 1, 1, 2])
SMOOTHING = 0.04
# How far a scale is commonly off, as a logarithm. A lone cell says little about its own.
FIELD_SCALE_ERROR, CROP_SCALE_ERROR = 0.1, 0.2
SMUDGED_NEGATIVES = 0.25


class ClassificationTask:
    name = "classifiers"
    steps = 900
    batch = 32
    learning_rate = 1.2e-3

    def __init__(self, scenes: Sequence[Scene], teacher: nn.Module | None = None) -> None:
        """A teacher holds the features near its own, so that stored ones stay meaningful."""
        self.fields = [scene for scene in scenes if scene.is_field]
        self.draw = MixedDraw(
            scenes,
            marked=(0.62, {NORMAL: 0.35, "other": 0.29, "high": 0.16, NOT_A_CELL: 0.2}),
            cut_out=(0.16, {NORMAL: 0.42, "other": 0.28, "high": 0.3}),
            painted=(0.22, {NORMAL: 0.52, "other": 0.34, "high": 0.14}),
        )
        self.teacher = teacher

    def example(self, random: Generator) -> tuple[Array, ...]:
        scene, index = self.draw(random)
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
    can_move = scene.mask is not None and bool(fields)
    is_crop = random.random() < (0.2 if scene.is_field else 0.45 if can_move else 1)
    scale = WORKING_SCALE * augment.jittered(random, CROP_SCALE_ERROR if is_crop else FIELD_SCALE_ERROR)
    view = View(scene.points[index] + random.normal(0, 3, 2), size, scale * _oversize(scene), random)
    pixels = view.render(scene.pixels)
    if scene.labels[index] == NOT_A_CELL and random.random() < SMUDGED_NEGATIVES:
        pixels = augment.smudge(pixels, size / 2 + random.normal(0, 2, 2), random)
    if is_crop:
        return augment.another_lab(pixels, random, augment.tight_frame(scene, index, view, random))
    if scene.mask is None:
        if random.random() < 0.25:
            pixels = augment.clutter(pixels, augment.backdrop(fields, size, random), random)
    elif not scene.is_painted or random.random() < 0.6:  # else painted cells stay on clean glass
        onto = augment.backdrop(fields, size, random)
        pixels = augment.paste(onto, pixels, view.render_mask(scene.mask > 0), random, not scene.is_painted)
    return augment.another_lab(pixels, random)


def _oversize(scene: Scene) -> float:
    """Herlev's cells were picked to be clear examples, and are larger than a smear's."""
    return 1.1 if scene.mask is not None and not scene.is_painted else 1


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
