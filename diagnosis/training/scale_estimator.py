"""Trains the network that estimates an image's scale, and tells a Pap smear from anything else."""

import string
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from sklearn.datasets import load_sample_images
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.datasets.drawn import draw_field
from diagnosis.imaging.preparation import WORKING_SCALE, balance, resize
from diagnosis.labels import NORMAL
from diagnosis.networks.scale_estimator import PATCH
from diagnosis.results import Array, Pixels
from diagnosis.training import augment, dirt
from diagnosis.training.scenes import SCENE_SCALE, CellDraw, MixedDraw, Scene, View


class ScaleTask:
    name = "scale estimator"
    steps = 1200
    batch = 24
    learning_rate = 2e-3

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.fields = [scene for scene in scenes if scene.is_field]
        self.marked = CellDraw(self.fields, {NORMAL: 0.6, "other": 0.3, "high": 0.1})
        self.crops = MixedDraw(
            scenes,
            cut_out=(0.45, {NORMAL: 0.45, "other": 0.2, "high": 0.35}),
            boxed=(0.55, {NORMAL: 0.6, "other": 0.4}),
        )

    def example(self, random: Generator) -> tuple[Array, ...]:
        chance = random.random()
        if chance < 0.12:
            return augment.rephotograph(_something_else(random), random), np.array([0.0, 0.0])
        # Flat, so that the network has no reason to prefer the scale that it is shown.
        offset = random.uniform(-1.0, 1.0)
        scale = WORKING_SCALE * np.exp(offset)
        scene, index = (self.crops if self.crops and chance < 0.46 else self.marked)(random)
        point = scene.points[index]
        is_tight = not scene.is_field or chance < 0.54
        centre = point + random.uniform(-1, 1, 2) * (15 if is_tight else 180 * scale)
        if chance > 0.8:
            centre = scene.random_point(random)
        view = View(centre, PATCH, scale, random)
        pixels, frame = view.render(scene.pixels), None
        if is_tight:
            frame = augment.tight_frame(scene, index, view, random)
        elif self.crops and random.random() < 0.25:
            pixels = self._add_cut_outs(pixels, scale, random)
        if not is_tight and random.random() < 0.25:  # A bloody field is still a smear.
            pixels = dirt.granules(pixels, random)
            if random.random() < 0.3:
                pixels = dirt.lump(pixels, random.uniform(0, PATCH, 2), random)
        if random.random() < 0.5:  # else sharpness would stand in for scale, and it differs by camera
            pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.6, 1.5) ** 2), np.uint8)
        return augment.another_lab(pixels, random, frame), np.array([offset, 1.0])

    def _add_cut_outs(self, pixels: Pixels, scale: float, random: Generator) -> Pixels:
        """Large abnormal nuclei must not be taken for a stronger objective."""
        for _ in range(random.integers(1, 4)):
            scene, index = self.crops(random)
            view = View(scene.points[index] + random.uniform(-180, 180, 2) * scale, PATCH, scale, random)
            cover = augment.silhouette(scene, index, view, random)
            pixels = augment.paste(pixels, view.render(scene.pixels), cover, random, scene.mask is not None)
        return pixels

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        offset, is_smear = targets[0].T
        guess, precision, smear_logit = network(images).T
        error = guess - offset
        # The precision is fitted to the errors without steering them, which trains faster.
        spread = 0.5 * (precision.exp() * error.detach() ** 2 - precision)
        scale_loss = 4 * functional.smooth_l1_loss(guess, offset, reduction="none", beta=0.2) + 0.5 * spread
        return (scale_loss * is_smear).mean() + functional.binary_cross_entropy_with_logits(
            smear_logit, is_smear
        )


class LookalikeTask(ScaleTask):
    """A last, short lesson from drawings: tissue is no smear however bloody, and a spotless smear is one."""

    steps, learning_rate = 160, 3e-4
    TISSUE_SHARE, SPOTLESS_SHARE, SPOTLESS_FIELDS = 0.08, 0.08, 24

    def example(self, random: Generator) -> tuple[Array, ...]:
        chance = random.random()
        if chance < self.TISSUE_SHARE:
            return augment.rephotograph(dirt.tissue(PATCH, random), random), np.array([0.0, 0.0])
        if chance > self.TISSUE_SHARE + self.SPOTLESS_SHARE:
            return super().example(random)
        field, offset = _spotless(int(random.integers(self.SPOTLESS_FIELDS))), random.uniform(-1.0, 1.0)
        centre = random.uniform(0.1, 0.9, 2) * field.shape[1::-1]
        pixels = View(centre, PATCH, WORKING_SCALE * np.exp(offset), random).render(field)
        return augment.another_lab(pixels, random), np.array([offset, 1.0])


@cache
def _spotless(seed: int) -> Pixels:
    field = draw_field(1000 + seed, koilocytes=seed % 3, high_grade=seed % 4, leukocytes=seed % 2 * 8)
    return resize(balance(field.pixels), field.microns_per_pixel / SCENE_SCALE)


@cache
def _photographs() -> list[Pixels]:
    return load_sample_images().images


def _snapshot(random: Generator) -> Pixels:
    """scikit-learn ships only two photographs, so they are recoloured and stretched to look like many."""
    photograph = _photographs()[random.integers(2)]
    view = View(
        random.uniform(0.2, 0.8, 2) * photograph.shape[1::-1], PATCH, random.uniform(0.08, 0.45), random
    )
    view.linear = np.diag([1, random.uniform(1, 3)]) @ view.linear
    pixels = view.render(photograph)
    if random.random() < 0.4:
        pixels = (pixels.mean(axis=2, keepdims=True) * random.uniform(0.5, 1, 3)).astype(np.uint8)
    pixels = np.ascontiguousarray(pixels[..., random.permutation(3)])
    return augment.restain(255 - pixels if random.random() < 0.25 else pixels, random, 1.5)


def _something_else(random: Generator) -> Pixels:
    """Part of a photograph, a page of print, or opaque shapes and shading with a photograph's statistics."""
    if random.random() < 0.5:
        return _snapshot(random)
    if random.random() < 0.35:
        page = np.full((PATCH, PATCH, 3), random.uniform(200, 255, 3), np.uint8)
        size, ink = random.uniform(0.25, 1.2), random.uniform(0, 140, 3).tolist()
        for line in range(int(random.integers(20)), PATCH + 20, int(size * random.uniform(28, 60))):
            words = "".join(random.choice(list(string.ascii_letters + " " * 9), 30))
            cv2.putText(page, words, (-5, line), int(random.integers(5)), size, ink, 1, cv2.LINE_AA)
        return page
    base, variety = random.uniform(40, 220) + random.normal(0, 35, 3), random.uniform(3, 45)
    picture = np.full((PATCH, PATCH, 3), base, np.float32)
    for reach in np.sort(3 / random.uniform(0.03, 1, random.integers(0, 120)))[::-1]:
        corners = random.uniform(0, PATCH, 2) + random.normal(0, reach, (random.integers(2, 7), 2))
        colour = base + random.normal(0, 45) + random.normal(0, variety, 3)
        cv2.fillConvexPoly(picture, cv2.convexHull(corners.astype(np.int32)), colour.tolist())
    roughness = random.uniform(0, 0.8)
    for cells in (3, 7, 16, 40, 90):
        shading = random.normal(
            0, 35 * cells**-roughness * random.random(), (cells, int(cells * random.uniform(0.4, 1)) + 1)
        )
        picture += cv2.resize(shading.astype(np.float32), (PATCH, PATCH), interpolation=cv2.INTER_CUBIC)[
            ..., None
        ]
    return np.clip(picture, 0, 255).astype(np.uint8)
