"""Teaches a slide's first stage to guess what the backbones would say of a candidate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.cells import features
from diagnosis.imaging.preparation import CELL_WINDOW
from diagnosis.progress import Progress, tracked
from diagnosis.results import Array, Pixels
from diagnosis.training import augment
from diagnosis.training.backbones import random_windows
from diagnosis.training.scenes import Scene

SHOWINGS, CHUNK = 10, 64  # The backbones are slow, so each of their answers is used several times.
SUREST = 6.0  # Log odds beyond this decide nothing.
WEIGHTS = (1.0, 0.5, 2.0)  # Of the three answers. The last is a chance, and so moves least.


@dataclass
class ScreeningTask:
    windows: Pixels
    answers: Array
    name = "first stage"
    steps = 3500
    batch = 24
    learning_rate = 4e-3

    @classmethod
    def of(
        cls, classify: Callable[[Pixels], Array], scenes: Sequence[Scene], effort: float, progress: Progress
    ) -> "ScreeningTask":
        """`classify` gives each backbone's log chances."""
        windows = random_windows(
            scenes, max(2, round(cls.steps * cls.batch * effort / SHOWINGS)), CELL_WINDOW
        )
        starts = tracked(range(0, len(windows), CHUNK), "Asking the backbones", progress)
        logits = np.concatenate([classify(windows[start : start + CHUNK]) for start in starts])
        return cls(windows, features.verdicts(logits).clip(-SUREST, SUREST))

    def example(self, random: Generator) -> tuple[Array, ...]:
        index = random.integers(len(self.windows))
        return *augment.turned(random, self.windows[index]), self.answers[index]

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        errors = functional.smooth_l1_loss(network(images), targets[0], reduction="none")
        return errors.mean(dim=0) @ torch.tensor(WEIGHTS).to(errors)
