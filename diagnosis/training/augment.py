"""Another lab's stain, camera and framing, made at random."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from diagnosis.preparation import CROP_CAST, WORKING_SCALE, glass_colour, whiten
from diagnosis.results import Array, Pixels
from diagnosis.training.scenes import SCENE_SCALE, Scene, View

DENSITY = -np.log((np.arange(256, dtype=np.float32) + 4) / 259)
GREY = np.full((3, 3), 1 / 3)
HUE_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)


def jittered(random: Generator, spread: float) -> float:
    return float(np.exp(random.normal(0, spread)))


def restain(pixels: Pixels, random: Generator, strength: float = 1.0) -> Pixels:
    """Changes hue, saturation and depth where stains add up: in optical density."""
    angle = random.normal(0, 0.35 * strength)
    colour = np.cos(angle) * (np.eye(3) - GREY) + np.sin(angle) * HUE_TURN
    mixing = GREY + colour * jittered(random, 0.35 * strength) + random.normal(0, 0.05 * strength, (3, 3))
    depth = np.exp(random.normal(-0.1 * strength, 0.3 * strength))
    curve = DENSITY ** np.float32(jittered(random, 0.15 * strength))
    density = cv2.transform(cv2.LUT(pixels, curve), mixing * depth)
    return _bytes(cv2.exp(-density) * 259 - 4)


def rephotograph(pixels: Pixels, random: Generator, most_blur: float = 1.3) -> Pixels:
    """Flare, uneven white balance, soft focus, sharpening, noise and JPEG."""
    image: Array = pixels.astype(np.float32)
    if random.random() < 0.5:
        flare = random.uniform(0, 0.4) * np.exp(random.normal(0, 0.25, 3)).astype(np.float32)
        image += (255 - image) * flare
    image *= np.exp(random.normal(-0.03, 0.04, 3) - abs(random.normal(0, 0.1))).astype(np.float32) * 1.06
    focus = random.random()
    if focus < 0.35:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, most_blur))
    elif focus < 0.45:
        image += random.uniform(0.3, 1) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    if random.random() < 0.3:
        image += random.standard_normal((*image.shape[:2], 1), np.float32) * random.uniform(1, 5)
    pixels = _bytes(image)
    if random.random() < 0.3:
        _, encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 95))])
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)
    return pixels


def another_lab(pixels: Pixels, random: Generator, frame: Array | None = None) -> Pixels:
    """With a frame, the result is a tight crop: balanced by what it holds, and set on glass."""
    pixels = rephotograph(restain(pixels, random, random.uniform(0.2, 1.2)), random)
    if frame is None or not (frame > 0.5).any():
        return pixels
    if random.random() < 0.7:
        pixels = whiten(pixels, glass_colour(pixels[frame > 0.5][::3]), CROP_CAST)
    return blend(np.full_like(pixels, 255), pixels, frame)


def frame_of(scene: Scene, view: View) -> Array:
    return view.render_mask(np.ones(scene.pixels.shape[:2], np.float32))


def tight_frame(view: View, point: Array, random: Generator) -> Array:
    """A box around a cell of a field, so that padding does not give away a cell's source."""
    reach = np.exp(random.uniform(np.log(8), np.log(32))) * random.uniform(0.7, 1.3, 4) / SCENE_SCALE
    (left, top), (right, bottom) = point - reach[:2], point + reach[2:]
    corners = view.place(np.array([[left, top], [right, top], [right, bottom], [left, bottom]]))
    frame = np.zeros((view.size, view.size), np.float32)
    return cv2.fillConvexPoly(frame, np.rint(corners).astype(np.int32), (1,))


def backdrop(fields: Sequence[Scene], size: int, random: Generator, scale: float = WORKING_SCALE) -> Pixels:
    """Somewhere in a real field; the busier of two places, since clutter is what it is for."""
    choices = [fields[index] for index in random.integers(len(fields), size=2)]
    patches = [
        View(field.random_point(random), size, scale, random).render(field.pixels) for field in choices
    ]
    return max(patches, key=lambda patch: np.count_nonzero(patch[..., 1] < 70))


def paste(onto: Pixels, cell: Pixels, cover: Array, random: Generator) -> Pixels:
    """Lays a cut-out cell on a field. Cells are translucent, so some of the field shows through."""
    beneath = cv2.GaussianBlur(onto, (0, 0), 3).astype(np.float32) / 255
    stained = restain(cell, random, 0.5).astype(np.float32) / 255
    # Cut-outs come from flatter pictures than the fields do.
    layered = stained ** random.uniform(1, 2) * beneath ** random.uniform(0, 0.5)
    return blend(onto, _bytes(layered * 255), cv2.GaussianBlur(cover, (0, 0), 0.8))


def clutter(pixels: Pixels, over: Pixels, random: Generator) -> Pixels:
    """Scatters another field's leukocytes and debris around the middle, so that they predict nothing."""
    strength = (1 - spotlight(len(pixels), random.uniform(12, 20)))[..., None] * random.uniform(0.5, 1)
    return _bytes(pixels * (1 - strength * (1 - over / np.float32(255))))


def spotlight(size: int, radius: float) -> Array:
    axis = np.arange(size, dtype=np.float32) - (size - 1) / 2
    return np.clip((radius - np.hypot(axis[:, None], axis)) / 4 + 1, 0, 1)


def blend(under: Pixels, over: Pixels, cover: Array) -> Pixels:
    cover = cover.astype(np.float32)
    return np.asarray(cv2.blendLinear(over, under, cover, 1 - cover), np.uint8)


def _bytes(image: Array) -> Pixels:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)
