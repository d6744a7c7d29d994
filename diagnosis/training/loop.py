"""The one training loop: AdamW on a cosine schedule, resumable, on a GPU if there is one."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from diagnosis.progress import Progress
from diagnosis.results import Array

STEPS_BETWEEN_CHECKPOINTS = 100
MOST_CHECKPOINTS = 10
MOST_HELPERS = 12


class Lesson(Protocol):
    """What one network is taught: examples, and what a wrong answer costs."""

    name: str
    steps: int
    batch: int
    learning_rate: float

    def example(self, random: Generator) -> tuple[Array, ...]:
        """An image, then its targets."""

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor: ...


@dataclass(frozen=True)
class Batches(Dataset[list[Array]]):
    lesson: Lesson
    steps: int
    size: int

    def __getitem__(self, step: int) -> list[Array]:
        # Seeded by the step, so a resumed run sees what an unbroken one would.
        random = np.random.default_rng([self.steps, step])
        examples = [self.lesson.example(random) for _ in range(self.size)]
        return [np.stack(column) for column in zip(*examples, strict=True)]

    def starting_at(self, step: int) -> Iterable[list[Tensor]]:
        # A GPU learns faster than one core can make examples. A CPU has no core to spare.
        helpers = min(MOST_HELPERS, (os.cpu_count() or 1) - 1) if device().type == "cuda" else 0
        return DataLoader(
            self,
            batch_size=None,
            sampler=range(step, self.steps),
            num_workers=helpers,
            multiprocessing_context="fork" if helpers else None,
        )


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_input(images: Array | Tensor) -> Tensor:
    return torch.as_tensor(images).to(device()).permute(0, 3, 1, 2).float() / 255


def teach(
    network: nn.Module,
    lesson: Lesson,
    *,
    effort: float,
    progress: Progress,
    checkpoint: Path | None = None,
    gently: bool = False,
) -> None:
    """`effort` multiplies the examples that it sees: over 1, by larger batches as much as by more steps.

    `gently` tunes a trained network: small steps, and its normalisation left as it is.
    """
    widening = math.sqrt(max(effort, 1))
    steps = max(2, round(lesson.steps * effort / widening))
    batches = Batches(lesson, steps, round(lesson.batch * widening))
    between_checkpoints = max(STEPS_BETWEEN_CHECKPOINTS, steps // MOST_CHECKPOINTS)
    network.to(device(), memory_format=torch.channels_last).train(not gently)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    done = 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device(), weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["done"]
    peak = lesson.learning_rate * (0.03 if gently else 1)
    for step, (images, *targets) in enumerate(batches.starting_at(done), done):
        progress(f"Training the {lesson.name}", step / steps)
        torch.manual_seed(step)
        warmth = min(1, (step + 1) / (0.06 * steps))
        optimiser.param_groups[0]["lr"] = peak * warmth * (1 + math.cos(math.pi * step / steps)) / 2
        tensors = [target.to(device()).float() for target in targets]
        lesson.loss(network, as_input(images), tensors).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        optimiser.zero_grad()
        if checkpoint and ((step + 1) % between_checkpoints == 0 or step + 1 == steps):
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "done": step + 1}
            torch.save(state, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    network.eval()
