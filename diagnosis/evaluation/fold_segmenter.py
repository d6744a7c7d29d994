"""A small segmenter for tight crops, quick enough to be trained afresh in every fold.

It sees a whole crop squeezed into a square, so it needs no hint of where the nucleus is.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.cells.masks import CYTOPLASM, NUCLEUS
from diagnosis.methods.extractors import picture
from diagnosis.methods.parts import Cell
from diagnosis.progress import Progress
from diagnosis.results import Array, Pixels
from diagnosis.training import augment
from diagnosis.training.architectures import Segmenter
from diagnosis.training.loop import as_input, train_network

SIZE = 96
MIRRORINGS = ((), (1,), (2,), (1, 2))  # the axes that are flipped


class CropSegmentationTask:
    name = "fold's segmenter"
    steps = 1200
    batch = 16
    learning_rate = 6e-3

    def __init__(self, cells: Sequence[Cell], masks: Sequence[Pixels]) -> None:
        self.images = [picture(cell, SIZE, whole=True) for cell in cells]
        covers = (np.dstack([mask == NUCLEUS, mask > 0]).astype(np.float32) for mask in masks)
        self.covers = [cv2.resize(cover, (SIZE, SIZE), interpolation=cv2.INTER_AREA) for cover in covers]

    def example(self, random: Generator) -> tuple[Array, ...]:
        index, middle = random.integers(len(self.images)), np.full(2, (SIZE - 1) / 2)
        linear = (np.eye(2) + random.normal(0, 0.05, (2, 2)))[random.permutation(2)] * random.choice(
            [-1, 1], 2
        )
        matrix = np.column_stack([linear, middle - linear @ middle + random.normal(0, 1.5, 2)])
        image = cv2.warpAffine(self.images[index], matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)
        cover = cv2.warpAffine(self.covers[index], matrix, (SIZE, SIZE))
        return augment.restain(np.asarray(image, np.uint8), random, 0.7), cover.transpose(2, 0, 1)

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        (covers,) = targets
        logits = network(images)
        chances = logits.sigmoid()
        dice = (2 * (chances * covers).sum((2, 3)) + 1) / ((chances + covers).sum((2, 3)) + 1)
        return functional.binary_cross_entropy_with_logits(logits, covers) + (1 - dice).mean()


def train_segmenter(
    cells: Sequence[Cell], masks: Sequence[Pixels], effort: float, progress: Progress
) -> nn.Module:
    torch.manual_seed(0)
    network = Segmenter(pretrained=False)
    network.nearness = functional.interpolate(network.nearness, SIZE, mode="area") / 4
    train_network(network, CropSegmentationTask(cells, masks), effort=effort, progress=progress)
    return network


@torch.no_grad()
def segment(network: nn.Module, cell: Cell) -> Pixels:
    """The mean of four mirrorings. The surest region is the nucleus, so there always is one."""
    image = as_input(picture(cell, SIZE, whole=True)[None])[0]
    answers = network(torch.stack([image.flip(axes) for axes in MIRRORINGS]))
    logits = torch.stack([answer.flip(axes) for answer, axes in zip(answers, MIRRORINGS, strict=True)]).mean(
        0
    )
    maps = cv2.resize(logits.permute(1, 2, 0).cpu().numpy(), cell.pixels.shape[1::-1])
    mask = np.zeros(cell.pixels.shape[:2], np.uint8)
    for value, plane in ((CYTOPLASM, maps[..., 1]), (NUCLEUS, maps[..., 0])):
        _, regions = cv2.connectedComponents((plane > min(0, plane.max() - 1)).astype(np.uint8))
        masses = np.bincount(regions.ravel(), np.maximum(plane, 1e-3).ravel())
        mask[regions == 1 + masses[1:].argmax()] = value
    return mask
