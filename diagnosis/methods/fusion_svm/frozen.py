"""Features from pretrained networks that are not tuned."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
import torch
from torch.nn import functional

from diagnosis.cells.masks import CYTOPLASM, NUCLEUS
from diagnosis.cells.morphometry import optical_density
from diagnosis.methods import pretrained
from diagnosis.methods.extractors import batches, picture
from diagnosis.methods.parts import Cell, FeatureExtractor
from diagnosis.progress import Progress, quietly, tracked
from diagnosis.results import Array, Pixels
from diagnosis.training.loop import device


class Frozen(FeatureExtractor):
    """Pooled maps from the middle of a network and from further on, of the whole picture in a square."""

    def __init__(self, network: str, size: int) -> None:
        self.network, self.size = network, size

    def fit(self, cells: Sequence[Cell], labels: Array, progress: Progress = quietly) -> Self:
        self.weights_ = pretrained.to_arrays(self._build(with_weights=True))
        return self

    @torch.no_grad()
    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        rows = []
        for images in batches(cells, self.size, True, f"Running {self.network}", progress):
            inputs = pretrained.as_input(images).to(device())
            if self.network == "dinov2":
                (middle, _), (last, summary) = self._layers.forward_intermediates(
                    inputs, [5, 11], return_prefix_tokens=True, norm=True, intermediates_only=True
                )
                pooled = [middle.mean(dim=(2, 3)), last.mean(dim=(2, 3)), summary[:, 0]]
            else:
                pooled = [maps.mean(dim=(2, 3)).sqrt() for maps in self._layers(inputs)]
            rows.append(torch.cat(pooled, dim=1).cpu().numpy())
        return np.vstack(rows)

    def _build(self, with_weights: bool) -> Any:
        if self.network == "dinov2":
            return pretrained.from_hub(self.network, with_weights, img_size=self.size)
        return pretrained.from_hub(self.network, with_weights, features_only=True, out_indices=(2, 3))

    @cached_property
    def _layers(self) -> Any:
        return pretrained.with_arrays(self._build(with_weights=False), self.weights_).to(device())


class Regions(Frozen):
    """Early maps of the cell without its colour, pooled over the nucleus and over the cytoplasm."""

    needs_masks = True

    @torch.no_grad()
    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        rows: list[Array] = []
        for cell in tracked(cells, "Describing nuclei and cytoplasm", progress):
            image = picture(Cell(_unstained(cell.pixels), cell.microns_per_pixel), self.size, whole=True)
            regions = np.dstack([cell.mask == NUCLEUS, cell.mask == CYTOPLASM]).astype(np.float32)
            regions = cv2.resize(regions, image.shape[:2], interpolation=cv2.INTER_AREA) + 1e-6
            images, covers = (np.stack([each, np.rot90(each)]) for each in (image, regions))
            pooled = []
            for maps in self._layers(pretrained.as_input(images.astype(np.uint8)).to(device())):
                weights = functional.adaptive_avg_pool2d(
                    torch.from_numpy(covers).permute(0, 3, 1, 2), maps.shape[2:]
                )
                weights = (weights / weights.sum(dim=(2, 3), keepdim=True)).to(maps)
                pooled.append(torch.einsum("vchw,vrhw->vrc", maps, weights).sqrt().mean(dim=0).flatten())
            rows.append(torch.cat(pooled).cpu().numpy())
        return np.array(rows)

    def _build(self, with_weights: bool) -> Any:
        return pretrained.from_hub(self.network, with_weights, features_only=True, out_indices=(1, 2))


def _unstained(pixels: Pixels) -> Pixels:
    """Grey, and stretched to one contrast, so that neither a stain's hue nor its depth is left."""
    density = optical_density(pixels.mean(axis=2), white=260)
    palest, darkest = np.percentile(density, [2, 98])
    grey = np.clip(230 - 190 * (density - palest) / (darkest - palest + 1e-3), 0, 255)
    return np.dstack([grey.astype(np.uint8)] * 3)
