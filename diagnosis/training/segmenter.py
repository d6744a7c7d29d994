"""Teaches outlines from masks, and crowded surroundings from fields that have only points."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.cells.masks import NUCLEUS
from diagnosis.imaging.preparation import OUTLINE_WINDOW, WORKING_SCALE
from diagnosis.labels import HIGH_GRADE, NORMAL
from diagnosis.results import Array, Pixels
from diagnosis.training import augment
from diagnosis.training.scenes import CellDraw, Scene, View

MATURE_CELL = 20_000  # scene pixels: about 1,250 µm²


class SegmentationTask:
    name = "segmenter"
    steps = 2600
    batch = 16
    learning_rate = 5e-3

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.fields = [scene for scene in scenes if scene.is_field]
        masked = [(scene, np.count_nonzero(scene.mask)) for scene in scenes if scene.mask is not None]
        self.masked = CellDraw([scene for scene, _ in masked], {NORMAL: 0.4, "other": 0.25, "high": 0.35})
        self.mature = [scene for scene, area in masked if area > MATURE_CELL]
        self.pointed = CellDraw(self.fields, {NORMAL: 0.5, "other": 0.5})

    def example(self, random: Generator) -> tuple[Array, ...]:
        chance = random.random()
        if chance < 0.2:
            return self._pointed(random, with_graft=chance < 0.08)
        is_host = bool(self.mature) and chance < 0.42
        scene = self.mature[random.integers(len(self.mature))] if is_host else self.masked(random)[0]
        assert scene.mask is not None
        scale = WORKING_SCALE * 1.15 * augment.jittered(random, 0.2)
        view = View(_near_nucleus(scene, random), OUTLINE_WINDOW, scale, random)
        masks = np.stack([view.render_mask(scene.mask == NUCLEUS), view.render_mask(scene.mask > 0)])
        pixels = _deepen(view.render(scene.pixels), masks[0], random)
        if is_host:
            pixels, grafted = self._graft(pixels, random)
            masks = np.maximum(masks, grafted)
        if random.random() < 0.45:
            frame = augment.tight_frame(scene, 0, view, random)
            return augment.another_lab(pixels, random, frame), masks, np.ones_like(masks)
        pixels = augment.paste(
            augment.backdrop(self.fields, OUTLINE_WINDOW, random), pixels, masks[1], random
        )
        if random.random() < 0.6:
            pixels = augment.clutter(pixels, augment.backdrop(self.fields, OUTLINE_WINDOW, random), random)
        return augment.another_lab(pixels, random), masks, np.ones_like(masks)

    def _pointed(self, random: Generator, with_graft: bool) -> tuple[Array, ...]:
        """A point says that the nucleus covers it, and that stain near it belongs to a mature cell."""
        scene, index = self.pointed(random)
        view = View(
            scene.points[index], OUTLINE_WINDOW, WORKING_SCALE * augment.jittered(random, 0.15), random
        )
        pixels = view.render(scene.pixels)
        axis = np.arange(OUTLINE_WINDOW) - (OUTLINE_WINDOW - 1) / 2
        distance = np.hypot(axis[:, None], axis) * WORKING_SCALE
        palest = cv2.GaussianBlur(pixels, (0, 0), 1.5).min(axis=2)
        reach = 5 if scene.labels[index] in HIGH_GRADE else 15
        masks = np.stack([distance < 1.2, (distance < 4) | ((distance < reach) & (palest < 215))])
        outside = np.stack(
            [distance > (7 if scene.labels[index] == NORMAL else 14), (distance > 40) | (palest > 236)]
        )
        masks, known = masks.astype(np.float32), (masks | outside).astype(np.float32)
        if with_graft and scene.labels[index] == NORMAL:
            pixels, grafted = self._graft(pixels, random)
            masks, known = np.maximum(masks, grafted), np.maximum(known, grafted > 0)
            known[0] = 1
        return augment.another_lab(pixels, random), masks, known

    def _graft(self, pixels: Pixels, random: Generator) -> tuple[Pixels, Array]:
        """Covers a small nucleus with a large one. In Herlev large nuclei come only in small cells,
        and a network would learn to draw a small cell around each."""
        while (donor := self.masked(random)[0]).labels[0] == NORMAL:
            pass
        assert donor.mask is not None
        view = View(
            _near_nucleus(donor, random), OUTLINE_WINDOW, WORKING_SCALE * random.uniform(0.85, 1.25), random
        )
        cover = view.render_mask(donor.mask == NUCLEUS)
        nucleus = _deepen(augment.restain(view.render(donor.pixels), random, 0.5), cover, random)
        tint = (np.median(pixels[44:84, 44:84], axis=(0, 1)) / 255) ** random.uniform(0.3, 1)
        return augment.blend(
            pixels, (nucleus * tint).astype(np.uint8), cv2.GaussianBlur(cover, (0, 0), 0.7)
        ), cover

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        masks, known = targets
        logits = network(images)
        chances = logits.sigmoid() * known
        dice = (2 * (chances * masks).sum((2, 3)) + 1) / ((chances + masks).sum((2, 3)) + 1)
        pixelwise = functional.binary_cross_entropy_with_logits(logits, masks, known)
        return pixelwise + (1 - dice[:, 0]).mean() + 0.5 * (1 - dice[:, 1]).mean()


def _near_nucleus(scene: Scene, random: Generator) -> Array:
    """A reader's click or the detector's peak is further off in a larger nucleus."""
    radius = np.sqrt(np.count_nonzero(scene.mask == NUCLEUS) / np.pi)
    return scene.points[0] + np.clip(random.normal(0, 0.25, 2), -0.5, 0.5) * radius


def _deepen(pixels: Pixels, nucleus: Array, random: Generator) -> Pixels:
    """Other labs' nuclei are darker than Herlev's, and their chromatin is coarser."""
    if random.random() < 0.5:
        return pixels
    grain = cv2.GaussianBlur(
        random.standard_normal(nucleus.shape, np.float32), (0, 0), random.uniform(0.7, 1.8)
    )
    density = np.clip(random.uniform(0, 0.6) + grain * random.uniform(0, 0.7), -0.2, None)
    return np.clip(pixels * np.exp(-density * nucleus)[..., None], 0, 255).astype(np.uint8)
