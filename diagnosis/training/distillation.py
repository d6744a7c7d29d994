"""Keeps the classifying networks' features general, by having them also predict DINOv2's.

Labels alone leave only what tells the public sets' classes apart, which leaves a new lab little to learn.
"""

from collections.abc import Sequence

import numpy as np
import timm
import torch
from numpy.random import Generator
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import normalize

from diagnosis.imaging.preparation import CELL_WINDOW
from diagnosis.progress import Progress, tracked
from diagnosis.results import Array, Pixels
from diagnosis.training import augment
from diagnosis.training.backbones import ClassificationTask, label_loss, shufflenet_loss
from diagnosis.training.loop import as_input, device
from diagnosis.training.scenes import Scene

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
PATCHES, PATCH_SIDE = 6, 14
TEACHER_WIDTH = 768
WEIGHT = 4.0  # Against the labels' loss.
# DINOv2 costs more than all three students, so it describes a few examples, and those are shown again.
DESCRIBED_SHARE, SHOWN_SHARE = 0.045, 0.25
CHUNK = 32


@torch.no_grad()
def dinov2_features(windows: Pixels, progress: Progress) -> Array:
    """Its class token and the mean of its patches over the nucleus, standardised."""
    network = timm.create_model(DINOV2, pretrained=True, img_size=PATCHES * PATCH_SIDE).to(device()).eval()
    rows = []
    for start in tracked(range(0, len(windows), CHUNK), "Describing cells with DINOv2", progress):
        images = as_input(windows[start : start + CHUNK])
        images = functional.interpolate(images, PATCHES * PATCH_SIDE, mode="bicubic")
        tokens = network.forward_features(  # type: ignore[operator]
            normalize(images, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        )
        middle = tokens[:, 1:].unflatten(1, (PATCHES, PATCHES))[:, 2:-2, 2:-2].mean(dim=(1, 2))
        rows.append(torch.cat([tokens[:, 0], middle], dim=1))
    return functional.batch_norm(torch.cat(rows), None, None, training=True).cpu().numpy()


class Student(nn.Module):
    """The backbones, with a linear head that is used in training alone."""

    def __init__(self, backbones: nn.Module) -> None:
        super().__init__()
        _, *pooled = backbones.cpu().eval()(torch.zeros(1, 3, CELL_WINDOW, CELL_WINDOW))
        self.backbones, self.head = backbones, nn.Linear(torch.cat(pooled, dim=1).shape[1], TEACHER_WIDTH)
        nn.init.zeros_(self.head.weight)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, *pooled = self.backbones(images)
        # Dropout spreads the teacher's features over many maps, where the later PCA finds them.
        return logits, self.head(functional.dropout(torch.cat(pooled, dim=1), 0.2, self.training))


class DistillationTask(ClassificationTask):
    """It carries on from networks that have learnt from labels alone."""

    steps, batch, learning_rate = 600, 20, 1.2e-3

    def __init__(self, scenes: Sequence[Scene], effort: float, progress: Progress) -> None:
        super().__init__(scenes)
        random = np.random.default_rng(0)
        count = max(2, round(DESCRIBED_SHARE * self.steps * self.batch * effort))
        self.described = [ClassificationTask.example(self, random) for _ in range(count)]
        self.features = dinov2_features(np.stack([window for window, _ in self.described]), progress)

    def example(self, random: Generator) -> tuple[Array, ...]:
        if random.random() >= SHOWN_SHARE:
            return *super().example(random), np.zeros(TEACHER_WIDTH, np.float32)
        window, allowed = self.described[index := random.integers(len(self.described))]
        return *augment.turned(random, window), allowed, self.features[index]

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        (logits, predicted), (allowed, wanted) = network(images), targets
        distance = ((predicted - wanted).square().mean(dim=1) * wanted.any(dim=1)).mean() / SHOWN_SHARE
        return label_loss(logits, allowed) + shufflenet_loss(logits) + WEIGHT * distance
