"""Teaches the three classifying networks together, on the same examples."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.imaging.preparation import CELL_WINDOW, OUTLINE_WINDOW, WORKING_SCALE
from diagnosis.labels import BETHESDA, LOW_GRADE, NETWORK_CLASSES, NORMAL, NOT_A_CELL, UNGRADED
from diagnosis.results import Array, Pixels
from diagnosis.training import augment, dirt
from diagnosis.training.scenes import NOT_ABNORMAL, NOT_HIGH_GRADE, UNLABELLED, MixedDraw, Scene, View

# Normal, abnormal and not a cell: the distinctions that matter most, so they are charged twice.
FAMILIES = torch.tensor([0, 1, 1, 1, 1, 1, 2])
SMOOTHING = 0.04
# How far a scale is commonly off, as a logarithm. A lone cell says little about its own.
FIELD_SCALE_ERROR, CROP_SCALE_ERROR = 0.1, 0.2
SMUDGED_NEGATIVES, LUMPY_NEGATIVES = 0.2, 0.15
GRANULAR_SHARE, CUT_SHARE, RECOLOURED_SHARE = 0.1, 0.15, 0.15
MOVED_SHARE = 0.12  # Of a field's cells, so that a seam does not give away a cell's source.
# Which answers count as right, where that is more than the label itself.
RIGHT_ANSWERS = {
    UNGRADED: BETHESDA[1:],
    NOT_ABNORMAL: (NORMAL, NOT_A_CELL),
    NOT_HIGH_GRADE: (NORMAL, NOT_A_CELL, *LOW_GRADE),
    UNLABELLED: NETWORK_CLASSES,
}
MINED_SHARES = {NOT_A_CELL: 0.2, NOT_ABNORMAL: 0.07, NOT_HIGH_GRADE: 0.02, UNLABELLED: 0.02}
SHARES = {
    "marked": (0.64, {NORMAL: 0.28, "other": 0.24, "high": 0.17} | MINED_SHARES),
    "cut_out": (0.16, {NORMAL: 0.42, "other": 0.25, "high": 0.33}),
    "boxed": (0.2, {NORMAL: 0.56, "other": 0.44}),
}


class ClassificationTask:
    name = "classifiers"
    steps = 400
    batch = 32
    learning_rate = 1.2e-3

    def __init__(self, scenes: Sequence[Scene], teacher: nn.Module | None = None) -> None:
        """A teacher holds the features near its own, so that stored ones stay meaningful."""
        self.fields = [scene for scene in scenes if scene.is_field]
        self.draw = MixedDraw(scenes, **SHARES)
        self.teacher = teacher

    def example(self, random: Generator) -> tuple[Array, ...]:
        scene, index = self.draw(random)
        window = cell_view(scene, index, self.fields, CELL_WINDOW, random)
        if self.teacher is None and random.random() < RECOLOURED_SHARE:
            window = augment.recolour(window, random)
        return window, allowed_answers(scene.labels[index])

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        (allowed,) = targets
        logits, *pooled = network(images)
        loss = label_loss(logits, allowed)
        if self.teacher is None:
            return loss + shufflenet_loss(logits)
        with torch.no_grad():
            old_logits, *old_pooled = self.teacher(images)
        # Keeps the ranking of the classes that this example says nothing about.
        others = (1 - allowed[:, None]).clamp(min=1e-9).log()
        kept = -((old_logits + others).softmax(2) * (logits + others).log_softmax(2)).sum(2).mean()
        drift = sum(
            functional.mse_loss(new, old) / old.var() for new, old in zip(pooled, old_pooled, strict=True)
        )
        return loss + kept + 2 * drift


def label_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    chances = logits.log_softmax(dim=2)
    families = functional.one_hot(FAMILIES).to(allowed)
    same_family = (allowed @ families @ families.T).clamp(max=1)
    loss = -SMOOTHING * chances.mean()
    for wanted, weight in ((allowed, 0.5), (same_family, 1.0)):
        loss = loss - weight * (chances + wanted.log()[:, None]).logsumexp(dim=2).mean()
    return loss


def shufflenet_loss(logits: Tensor) -> Tensor:
    """ShuffleNet has no pretrained weights here, so it also learns from the other two."""
    return functional.cross_entropy(logits[:, 2], logits[:, :2].detach().mean(1).softmax(1)) / 3


def cell_view(scene: Scene, index: int, fields: Sequence[Scene], size: int, random: Generator) -> Pixels:
    """One cell as another lab might send it: cropped tightly or not, in clean or busy surroundings."""
    can_move = scene.origin != "marked" and bool(fields)
    is_crop = random.random() < (0.2 if scene.is_field else 0.45 if can_move else 1)
    scale = WORKING_SCALE * augment.jittered(random, CROP_SCALE_ERROR if is_crop else FIELD_SCALE_ERROR)
    view = View(scene.points[index] + random.normal(0, 3, 2), size, scale * _oversize(scene), random)
    pixels = view.render(scene.pixels)
    if (
        scene.labels[index] == NOT_A_CELL
        and (chance := random.random()) < SMUDGED_NEGATIVES + LUMPY_NEGATIVES
    ):
        draw = dirt.smudge if chance < SMUDGED_NEGATIVES else dirt.lump
        pixels = draw(pixels, size / 2 + random.normal(0, 2, 2), random)
    if is_crop:
        return augment.another_lab(pixels, random, augment.tight_frame(scene, index, view, random))
    if can_move or random.random() < MOVED_SHARE:
        onto, cover = augment.backdrop(fields, size, random), augment.silhouette(scene, index, view, random)
        pixels = augment.paste(onto, pixels, cover, random, scene.mask is not None)
    elif random.random() < 0.2:
        pixels = augment.clutter(pixels, augment.backdrop(fields, size, random), random)
    if random.random() < GRANULAR_SHARE:
        pixels = dirt.granules(pixels, random, 0 if scene.labels[index] == NOT_A_CELL else 14)
    pixels = augment.another_lab(pixels, random)
    return augment.cut_by_edge(pixels, random) if random.random() < CUT_SHARE else pixels


def _oversize(scene: Scene) -> float:
    """Herlev's cells were picked to be clear examples, and are larger than a smear's."""
    return 1.1 if scene.mask is not None else 1


def random_windows(scenes: Sequence[Scene], count: int, size: int = OUTLINE_WINDOW) -> Pixels:
    random = np.random.default_rng(0)
    cells = [(scene, index) for scene in scenes for index in range(len(scene.labels))]
    fields = [scene for scene in scenes if scene.is_field]
    drawn = [cells[index] for index in random.integers(len(cells), size=count)]
    return np.stack([cell_view(scene, index, fields, size, random) for scene, index in drawn])


def allowed_answers(label: str) -> Array:
    """A lab's own label says only that this is something to look at."""
    return np.isin(
        NETWORK_CLASSES, (label,) if label in NETWORK_CLASSES else RIGHT_ANSWERS.get(label, BETHESDA)
    )
