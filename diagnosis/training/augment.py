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
OUTWARDS = np.array([-1, -1, 1, 1])
MOST_TRIMMED = 0.15  # of the way from a crop's side to its nucleus


def jittered(random: Generator, spread: float) -> float:
    return float(np.exp(random.normal(0, spread)))


def restain(pixels: Pixels, random: Generator, strength: float = 1.0) -> Pixels:
    """Changes hue, saturation and depth where stains add up: in optical density."""
    colour = _hue_turn(random.normal(0, 0.35 * strength))
    mixing = GREY + colour * jittered(random, 0.35 * strength) + random.normal(0, 0.05 * strength, (3, 3))
    depth = np.exp(random.normal(-0.1 * strength, 0.3 * strength))
    curve = DENSITY ** np.float32(jittered(random, 0.15 * strength))
    density = cv2.transform(cv2.LUT(pixels, curve), mixing * depth)
    return as_bytes(cv2.exp(-density) * 259 - 4)


def recolour(pixels: Pixels, random: Generator) -> Pixels:
    """Any hue, and any saturation down to grey, so that no set's stain tells its labels."""
    mixing = GREY + _hue_turn(random.uniform(0, 2 * np.pi)) * random.uniform(0, 1.2)
    return np.asarray(cv2.transform(pixels, mixing), np.uint8)


def _hue_turn(angle: float) -> Array:
    return np.cos(angle) * (np.eye(3) - GREY) + np.sin(angle) * HUE_TURN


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
    pixels = as_bytes(image)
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
        pixels = as_bytes(pixels * np.exp(cast - cast.max()).astype(np.float32))
    if random.random() < 0.85:
        pixels = whiten(pixels, glass_colour(pixels[frame > 0.5][::3]), CROP_CAST)
    return blend(np.full_like(pixels, 255), pixels, frame)


def tight_frame(scene: Scene, index: int, view: View, random: Generator) -> Array:
    """The box that someone would cut around a cell. A field's cells get one too, and a crop's is trimmed,
    so that padding does not give away a cell's source."""
    point, ends = scene.points[index], np.array([0, 0, *scene.pixels.shape[1::-1]])
    if not scene.is_field:
        box = ends + (np.tile(point, 2) - ends) * random.uniform(0, MOST_TRIMMED, 4)
    elif scene.boxes is not None and index < len(scene.boxes):
        box = scene.boxes[index] + random.uniform(-3, 14, 4) * OUTWARDS
    else:
        reach = np.exp(random.uniform(np.log(7), np.log(30))) * random.uniform(0.7, 1.3, 4) / SCENE_SCALE
        box = np.tile(point, 2) + reach * OUTWARDS
    corners = view.place(box[[[0, 1], [2, 1], [2, 3], [0, 3]]])
    frame = np.zeros((view.size, view.size), np.float32)
    return cv2.fillConvexPoly(frame, np.rint(corners).astype(np.int32), (1,))


def silhouette(scene: Scene, index: int, view: View, random: Generator) -> Array:
    """What to paste of a cell: its mask, or else its box with round corners and a soft edge."""
    if scene.mask is not None:
        return view.render_mask(scene.mask > 0)
    return np.clip(cv2.GaussianBlur(tight_frame(scene, index, view, random), (0, 0), 3.5) * 3 - 1.7, 0, 1)


def cut_by_edge(pixels: Pixels, random: Generator) -> Pixels:
    """As the networks see a cell near the image's edge: with glass beyond it."""
    cut = pixels.copy()
    np.rot90(cut, int(random.integers(4)))[len(cut) // 2 + random.integers(3, 28) :] = 255
    return cut


def turned(random: Generator, *squares: Array) -> list[Array]:
    """All turned and mirrored alike, in one of the eight ways that move no pixel off the grid."""
    turns, step = int(random.integers(4)), random.choice([1, -1])
    return [np.rot90(square, turns)[::step] for square in squares]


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
    return blend(onto, as_bytes(layered * 255), cv2.GaussianBlur(cover, (0, 0), 0.8))


def clutter(pixels: Pixels, over: Pixels, random: Generator) -> Pixels:
    """Scatters another field's leukocytes and debris around the middle, so that they predict nothing."""
    strength = (1 - spotlight(len(pixels), random.uniform(12, 20)))[..., None] * random.uniform(0.5, 1)
    return as_bytes(pixels * (1 - strength * (1 - over / np.float32(255))))


def spotlight(size: int, radius: float) -> Array:
    axis = np.arange(size, dtype=np.float32) - (size - 1) / 2
    return np.clip((radius - np.hypot(axis[:, None], axis)) / 4 + 1, 0, 1)


def blend(under: Pixels, over: Pixels, cover: Array) -> Pixels:
    cover = cover.astype(np.float32)
    return np.asarray(cv2.blendLinear(over, under, cover, 1 - cover), np.uint8)


def as_bytes(image: Array) -> Pixels:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)
