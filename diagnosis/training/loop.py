"""The one training loop: AdamW on a cosine schedule, resumable, on a GPU if there is one."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from diagnosis.progress import Progress
from diagnosis.results import Array

STEPS_BETWEEN_CHECKPOINTS = 100
MOST_CHECKPOINTS = 10
MOST_LOADER_WORKERS = 12


class TrainingTask(Protocol):
    """One network's training examples, and its loss."""

    name: str
    steps: int
    batch: int
    learning_rate: float

    def example(self, random: Generator) -> tuple[Array, ...]:
        """An image, then its targets."""

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor: ...


@dataclass(frozen=True)
class Batches(Dataset[list[Array]]):
    task: TrainingTask
    steps: int
    size: int

    def __getitem__(self, step: int) -> list[Array]:
        # Seeded by the step, so a resumed run sees what an unbroken one would.
        random = np.random.default_rng([self.steps, step])
        examples = [self.task.example(random) for _ in range(self.size)]
        return [np.stack(column) for column in zip(*examples, strict=True)]

    def starting_at(self, step: int) -> Iterable[list[Tensor]]:
        # A GPU learns faster than one core can make examples. A CPU has no core to spare.
        workers = min(MOST_LOADER_WORKERS, (os.cpu_count() or 1) - 1) if device().type == "cuda" else 0
        return DataLoader(
            self,
            batch_size=None,
            sampler=range(step, self.steps),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_input(images: Array | Tensor) -> Tensor:
    return torch.as_tensor(images).to(device()).permute(0, 3, 1, 2).float() / 255


def train_network(
    network: nn.Module,
    task: TrainingTask,
    *,
    effort: float,
    progress: Progress,
    checkpoint: Path | None = None,
    fine_tune: bool = False,
) -> None:
    """`effort` multiplies the examples that it sees: over 1, by larger batches as much as by more steps.

    `fine_tune` takes small steps, and leaves the network's normalisation as it is.
    """
    widening = math.sqrt(max(effort, 1))
    steps = max(2, round(task.steps * effort / widening))
    batches = Batches(task, steps, round(task.batch * widening))
    peak = task.learning_rate * (0.03 if fine_tune else 1)

    def loss(batch: list[Tensor]) -> Tensor:
        return task.loss(network, as_input(batch[0]), [target.to(device()).float() for target in batch[1:]])

    def begin_step(step: int) -> float:
        progress(f"Training the {task.name}", step / steps)
        return peak * min(1, (step + 1) / (0.06 * steps)) * cosine_decay(step / steps)

    optimise(network.train(not fine_tune), batches.starting_at, loss, begin_step, steps, checkpoint)


def cosine_decay(done: float) -> float:
    return (1 + math.cos(math.pi * done)) / 2


def optimise(
    network: nn.Module,
    batches_from: Callable[[int], Iterable[Any]],
    loss: Callable[[Any], Tensor],
    begin_step: Callable[[int], float],
    steps: int,
    checkpoint: Path | None = None,
    weight_decay: float = 0.05,
) -> None:
    """`begin_step` reports the progress, and gives the step's learning rate."""
    network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser, done = torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True), 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device(), weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["done"]
    between_checkpoints = max(STEPS_BETWEEN_CHECKPOINTS, steps // MOST_CHECKPOINTS)
    for step, batch in enumerate(batches_from(done), done):
        torch.manual_seed(step)
        optimiser.param_groups[0]["lr"] = begin_step(step)
        loss(batch).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        optimiser.zero_grad()
        if checkpoint and ((step + 1) % between_checkpoints == 0 or step + 1 == steps):
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "done": step + 1}
            torch.save(state, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    network.eval()
