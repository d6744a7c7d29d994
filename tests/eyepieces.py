"""A field as a phone sees it through an eyepiece."""

import io

import numpy as np
from PIL import Image


def through_eyepiece(
    pixels, centre=None, radius=None, size=None, surround=5, dimming=0.0, softness=10, quality=None
):
    """The field stays at the top left of a picture of this size, so that its cells keep their places."""
    height, width, _ = pixels.shape
    (x, y), radius = centre or (width / 2, height / 2), radius or height / 2 - 5
    size = size or (width, height)
    scene = np.pad(pixels, ((0, size[1] - height), (0, size[0] - width), (0, 0)), mode="symmetric")
    distance = np.hypot(np.arange(size[0]) - x, np.arange(size[1])[:, None] - y)[..., None]
    lit = np.clip((radius - distance) / softness, 0, 1)
    dark = np.random.default_rng(0).normal(surround, 2, scene.shape)
    photo = scene * (1 - dimming * (distance / radius) ** 2) * lit + dark * (1 - lit)
    photo = photo.clip(0, 255).round().astype(np.uint8)
    if quality is None:
        return photo
    Image.fromarray(photo).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))
