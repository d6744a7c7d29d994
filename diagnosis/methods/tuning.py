"""A pretrained network whose last stage is tuned on the cells.

Its early layers learn nothing, so their maps are computed once: for every step, and on the bench for
every fold.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss

from diagnosis.imaging.preparation import CELL_WINDOW, GLASS
from diagnosis.methods import pretrained
from diagnosis.methods.extractors import picture
from diagnosis.methods.parts import Cell, FeatureExtractor
from diagnosis.progress import Progress, quietly
from diagnosis.results import Array, Pixels
from diagnosis.training.loop import cosine_decay, device, optimise

FIELD_SIZE = 128
STEPS, BATCH = 100, 16
CHUNK = 32


class TunedNetwork(FeatureExtractor):
    """Gives its logits. It is tuned on `views` versions of each picture, all but the first augmented."""

    tuned = True

    def __init__(
        self,
        network: str,
        whole: bool = False,
        pixels: str = "few",
        views: int = 1,
        steps: int = STEPS,
        seed: int = 0,
    ) -> None:
        self.network, self.whole, self.pixels = network, whole, pixels
        self.views, self.steps, self.seed = views, steps, seed

    def fit(self, cells: Sequence[Cell], labels: Array, progress: Progress = quietly) -> Self:
        rows = self._batch_rows(labels).ravel()
        rows, places = np.unique(rows, return_inverse=True)
        maps = self.early_maps([cells[row] for row in rows], progress)
        return self._tune(maps, labels[rows], places.reshape(self.steps, BATCH), progress)

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        chunks = self._early(self._layers[0], cells, 0, progress)
        return np.vstack([self.from_maps(maps[:, None]) for maps in chunks])

    def early_maps(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        """By cell, then by view."""
        early = pretrained.halves(self.network, pretrained=True)[0]
        early = pretrained.with_arrays(early, pretrained.to_arrays(early)).to(device())
        views = [np.concatenate([*self._early(early, cells, view, progress)]) for view in range(self.views)]
        return np.stack(views, axis=1)

    def fit_maps(self, maps: Array, labels: Array, progress: Progress = quietly) -> Self:
        return self._tune(maps, labels, self._batch_rows(labels), progress)

    @torch.no_grad()
    def from_maps(self, maps: Array) -> Array:
        _, late, head = self._layers
        chunks = (_tensor(maps[start : start + CHUNK, 0]) for start in range(0, len(maps), CHUNK))
        return self.output(torch.cat([late(chunk).mean(dim=(2, 3)) for chunk in chunks]), head).cpu().numpy()

    def output(self, pooled: Tensor, head: nn.Module) -> Tensor:
        return head(pooled)

    def loss(self, logits: Tensor, kinds: Tensor) -> Tensor:
        return functional.cross_entropy(logits, kinds)

    def learning_rate(self, done: float) -> float:
        return 1e-3 * cosine_decay(done)

    def _batch_rows(self, labels: Array) -> Array:
        """The rows of each step: epochs in random order, as many as the steps hold."""
        random, needed = np.random.default_rng(self.seed), self.steps * BATCH
        epochs = [random.permutation(len(labels)) for _ in range(-(-needed // len(labels)))]
        return np.concatenate(epochs)[:needed].reshape(self.steps, BATCH)

    def _tune(self, maps: Array, labels: Array, batch_rows: Array, progress: Progress) -> Self:
        classes, kinds = np.unique(labels, return_inverse=True)
        random, self.outputs_ = np.random.default_rng(self.seed), len(classes)
        _, late, head = layers = self._build(with_weights=True).to(device())
        torch.manual_seed(self.seed)
        # Glorot's start, at a tenth of its size, so that a short schedule can outweigh it.
        nn.init.xavier_uniform_(head.weight, gain=0.1)  # type: ignore[arg-type]
        nn.init.zeros_(head.bias)  # type: ignore[arg-type]

        def loss(rows: Array) -> Tensor:
            pooled = late(_tensor(maps[rows, random.integers(self.views, size=BATCH)])).mean(dim=(2, 3))
            return self.loss(head(pooled), torch.from_numpy(kinds[rows]).to(device()))

        def begin_step(step: int) -> float:
            progress(f"Tuning {self.network}", step / self.steps)
            return self.learning_rate(step / self.steps)

        tuned = layers[1:].train()
        optimise(tuned, lambda _: batch_rows, loss, begin_step, self.steps, weight_decay=1e-2)
        self.weights_ = pretrained.to_arrays(layers)
        self._layers = pretrained.with_arrays(layers, self.weights_)
        return self

    def _build(self, with_weights: bool) -> nn.Sequential:
        head = nn.Linear(pretrained.WIDTHS[self.network], self.outputs_)
        return pretrained.halves(self.network, with_weights).append(head)

    @cached_property
    def _layers(self) -> nn.Sequential:
        return pretrained.with_arrays(self._build(with_weights=False), self.weights_).to(device())

    @torch.no_grad()
    def _early(
        self, early: nn.Module, cells: Sequence[Cell], view: int, progress: Progress
    ) -> Iterator[Array]:
        random, few = np.random.default_rng([self.seed, view]), FIELD_SIZE if self.whole else CELL_WINDOW
        size = few if self.pixels == "few" else int(self.pixels)
        for start in range(0, len(cells), CHUNK):
            progress(f"Running {self.network}", (view + start / len(cells)) / self.views)
            images = [picture(cell, size, self.whole) for cell in cells[start : start + CHUNK]]
            images = [_augmented(image, random) for image in images] if view else images
            yield early(pretrained.as_input(np.stack(images)).to(device())).half().cpu().numpy()


class FocalNetwork(TunedNetwork):
    """Tuned with focal loss, each class against the rest. Gives its pooled maps."""

    def output(self, pooled: Tensor, head: nn.Module) -> Tensor:
        return pooled

    def loss(self, logits: Tensor, kinds: Tensor) -> Tensor:
        truth = functional.one_hot(kinds, logits.shape[1]).to(logits)
        return sigmoid_focal_loss(logits, truth, gamma=2).sum(dim=1).mean()

    def learning_rate(self, done: float) -> float:
        return 1e-4 if done < 1 / 3 else 1e-5


def _tensor(maps: Array) -> Tensor:
    return torch.from_numpy(maps).to(device(), torch.float32, memory_format=torch.channels_last)


def _augmented(image: Pixels, random: Generator) -> Pixels:
    """Flipped, turned, scaled and sheared."""
    angle, middle = random.uniform(0, 2 * np.pi), np.full(2, (len(image) - 1) / 2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ [[random.choice([-1, 1]), random.uniform(-0.1, 0.1)], [0, 1]] * random.uniform(0.9, 1.1)
    matrix = np.column_stack([linear, middle - linear @ middle])
    return np.asarray(cv2.warpAffine(image, matrix, image.shape[:2], borderValue=GLASS), np.uint8)
