"""Another lab's stain, camera and framing, made at random."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from diagnosis.imaging.preparation import CROP_CAST, WORKING_SCALE, glass_colour, whiten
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
    if random.random() < 0.5:  # a lamp's colour, which a crop with no glass in it cannot lose
        cast = random.normal(0, 0.12, 3)
        pixels = _bytes(pixels * np.exp(cast - cast.max()).astype(np.float32))
    if random.random() < 0.85:
        pixels = whiten(pixels, glass_colour(pixels[frame > 0.5][::3]), CROP_CAST)
    return blend(np.full_like(pixels, 255), pixels, frame)


def tight_frame(scene: Scene, index: int, view: View, random: Generator) -> Array:
    """The box that someone would cut around a cell. A field's cells get one too, so that padding does
    not give away a cell's source."""
    if scene.boxes is not None:
        left, top, right, bottom = scene.boxes[index] + random.uniform(-3, 6, 4) * [-1, -1, 1, 1]
    elif scene.is_field:
        reach = np.exp(random.uniform(np.log(8), np.log(32))) * random.uniform(0.7, 1.3, 4) / SCENE_SCALE
        (left, top), (right, bottom) = scene.points[index] - reach[:2], scene.points[index] + reach[2:]
    else:
        return view.render_mask(np.ones(scene.pixels.shape[:2], np.float32))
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


def paste(onto: Pixels, cell: Pixels, cover: Array, random: Generator, is_flat: bool = True) -> Pixels:
    """Lays a cut-out cell on a field. Cells are translucent, so some of the field shows through."""
    beneath = cv2.GaussianBlur(onto, (0, 0), 3).astype(np.float32) / 255
    stained = restain(cell, random, 0.5).astype(np.float32) / 255
    # Herlev's pictures are flatter than the fields.
    layered = stained ** random.uniform(1, 2 if is_flat else 1.2) * beneath ** random.uniform(0, 0.5)
    return blend(onto, _bytes(layered * 255), cv2.GaussianBlur(cover, (0, 0), 0.8))


def clutter(pixels: Pixels, over: Pixels, random: Generator) -> Pixels:
    """Scatters another field's leukocytes and debris around the middle, so that they predict nothing."""
    strength = (1 - spotlight(len(pixels), random.uniform(12, 20)))[..., None] * random.uniform(0.5, 1)
    return _bytes(pixels * (1 - strength * (1 - over / np.float32(255))))


def smudge(pixels: Pixels, place: Array, random: Generator) -> Pixels:
    """Dust or debris above the focal plane, or a fold: dark, but with no nuclear membrane."""
    is_fold = random.random() < 0.35
    reach = random.uniform(3, 13) * (np.array([2.5, 0.35]) if is_fold else 1)
    corners = (random.normal(0, 0.8, (7, 2)) * reach) @ [1, 1j] * np.exp(1j * random.uniform(0, np.pi))
    corners -= corners.mean()
    polygon = (place + np.column_stack([corners.real, corners.imag])).astype(np.int32)
    cover = cv2.fillConvexPoly(np.zeros(pixels.shape[:2], np.float32), cv2.convexHull(polygon), (1,))
    cover = cv2.GaussianBlur(cover, (0, 0), random.uniform(0.7, 2) if is_fold else random.uniform(2.5, 6))
    if is_fold:  # more layers of whatever is there
        density = cv2.LUT(cv2.blur(pixels, (9, 9)), DENSITY) * random.uniform(0.6, 2)
    else:
        density = np.exp(random.normal(0, 0.2, 3)).astype(np.float32) * random.uniform(0.3, 1.6)
    return _bytes(pixels * np.exp(-cover[..., None] * density))


def spotlight(size: int, radius: float) -> Array:
    axis = np.arange(size, dtype=np.float32) - (size - 1) / 2
    return np.clip((radius - np.hypot(axis[:, None], axis)) / 4 + 1, 0, 1)


def blend(under: Pixels, over: Pixels, cover: Array) -> Pixels:
    cover = cover.astype(np.float32)
    return np.asarray(cv2.blendLinear(over, under, cover, 1 - cover), np.uint8)


def _bytes(image: Array) -> Pixels:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)
