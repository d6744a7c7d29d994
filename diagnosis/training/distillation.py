"""Keeps the classifying networks' features general, by having them also predict DINOv2's.

Labels alone leave only what tells the public sets' classes apart, which leaves a new lab little to learn.
"""

from collections.abc import Sequence

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms.functional import normalize

from diagnosis.training.backbones import ClassificationTask, label_loss, shufflenet_loss
from diagnosis.training.loop import device
from diagnosis.training.scenes import Scene

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
PATCHES, PATCH_SIDE = 7, 14
POOLED_WIDTH, TEACHER_WIDTH = 3124, 768
WEIGHT = 6.0  # Against the labels' loss.
TAUGHT_SHARE = 1 / 3  # Of a batch, since the teacher costs more than all three students.


class Teacher(nn.Module):
    """DINOv2's class token, and the mean of its patches over the nucleus."""

    def __init__(self) -> None:
        super().__init__()
        self.network = timm.create_model(DINOV2, pretrained=True, img_size=PATCHES * PATCH_SIDE)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        images = functional.interpolate(images, PATCHES * PATCH_SIDE, mode="bicubic")
        with torch.autocast("cuda", torch.bfloat16, enabled=images.is_cuda):
            tokens = self.network.forward_features(  # type: ignore[operator]
                normalize(images, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
            )
        middle = tokens[:, 1:].unflatten(1, (PATCHES, PATCHES))[:, 2:-2, 2:-2].mean(dim=(1, 2))
        return torch.cat([tokens[:, 0], middle], dim=1).float()


class Student(nn.Module):
    """The backbones, with a linear head that is used in training alone."""

    def __init__(self, backbones: nn.Module) -> None:
        super().__init__()
        self.backbones, self.head = backbones, nn.Linear(POOLED_WIDTH, TEACHER_WIDTH)
        nn.init.zeros_(self.head.weight)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, *pooled = self.backbones(images)
        # Dropout spreads the teacher's features over many maps, where the later PCA finds them.
        return logits, self.head(functional.dropout(torch.cat(pooled, dim=1), 0.2, self.training))


class DistillationTask(ClassificationTask):
    """It carries on from networks that have learnt from labels alone."""

    steps, batch, learning_rate = 360, 16, 8e-4

    def __init__(self, scenes: Sequence[Scene]) -> None:
        super().__init__(scenes)
        self.dinov2 = Teacher().to(device()).eval()

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        logits, predicted = network(images)
        taught = slice(round(TAUGHT_SHARE * len(images)))
        wanted = functional.batch_norm(self.dinov2(images[taught]), None, None, training=True)
        distance = functional.mse_loss(predicted[taught], wanted)
        return label_loss(logits, targets[0]) + shufflenet_loss(logits) + WEIGHT * distance
