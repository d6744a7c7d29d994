"""Drawn dirt of kinds that the public sets nearly lack. It is laid over cells of every label."""

import cv2
import numpy as np
from numpy.random import Generator

from diagnosis.results import Array, Pixels
from diagnosis.training.augment import DENSITY, as_bytes, restain, spotlight, turned

# Optical densities of red, green and blue: lysed blood, fibrin, and haematoxylin in mucus or bacteria.
STAINS = np.array([(0.45, 1.4, 1.0), (0.9, 1.35, 0.75), (1.25, 1.2, 0.65), (1.1, 1.0, 0.9)])
EOSIN, HAEMATOXYLIN = np.array([0.15, 1.0, 0.55]), np.array([1.1, 1.2, 0.6])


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
    return as_bytes(pixels * np.exp(-cover[..., None] * density))


def granules(pixels: Pixels, random: Generator, clear: float = 0) -> Pixels:
    """Drifts of lysed blood or precipitate, except within `clear` pixels of the middle."""
    size = len(pixels)
    drifts = _noise(size, random.uniform(10, 36), random) + 0.6 * _noise(size, random.uniform(3, 7), random)
    cover = np.clip((drifts + random.uniform(-0.9, 0.7)) * random.uniform(1, 4), 0, 1)
    if clear:
        cover *= 1 - spotlight(size, clear)
    return _stained(pixels, cover * _grain(size, random) * random.uniform(0.15, 0.7), random)


def lump(pixels: Pixels, place: Array, random: Generator) -> Pixels:
    """A dense clot or a colony of bacteria: dark, with a ragged edge and no membrane."""
    size, radius = len(pixels), np.exp(random.uniform(np.log(5), np.log(34)))
    axis = np.arange(size, dtype=np.float32)
    distance = np.hypot(axis - place[0], (axis[:, None] - place[1]) * random.uniform(0.6, 1.6))
    ragged = 0.22 * _noise(size, radius, random) + random.uniform(0.08, 0.25) * _noise(size, 2.5, random)
    cover = np.clip((1 - distance / radius + ragged) * random.uniform(1, 2.5), 0, 1) * (distance < 2 * radius)
    return _stained(pixels, cover * _grain(size, random) ** 0.4 * random.uniform(0.8, 2.4), random)


def tissue(size: int, random: Generator) -> Pixels:
    """A section in haematoxylin and eosin: wavy fibres or a solid sheet, often with a torn edge."""
    side, is_sheet = round(size * random.uniform(1, 1.8)), random.random() < 0.45
    axis, sway = np.arange(side, dtype=np.float32), random.uniform(1, 9)
    along = axis / random.uniform(1, 4) + sway * _noise(side, 30, random) / 3
    across = axis[:, None] + sway * _noise(side, 30, random)
    waves = _noise(side, random.uniform(2.5, 7), random) + _noise(side, 20, random) * random.random()
    fibres = cv2.remap(waves, along, across, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    eosin = 1 + 0.12 * fibres if is_sheet else np.clip(fibres * random.uniform(0.3, 0.8) + 0.9, 0.05, 2)
    blue = _nuclei(side, 0.06 if is_sheet else 0.015, random) + eosin * random.uniform(0.1, 0.7)
    density = eosin[..., None] * random.uniform(0.3, 0.9) * EOSIN + blue[..., None] * HAEMATOXYLIN * 0.8
    density *= _grain(side, random)[..., None] ** 0.35
    if random.random() < 0.4:
        inside = (
            axis + 12 * _noise(side, 25, random) + 3 * _noise(side, 5, random) - random.uniform(0, 0.6) * side
        )
        density *= np.clip(inside, 0, 1)[..., None]
    picture = cv2.resize(as_bytes(250 * np.exp(-density)), (size, size), interpolation=cv2.INTER_AREA)
    return restain(np.ascontiguousarray(turned(random, picture)[0]), random, 0.3)


def _nuclei(side: int, crowding: float, random: Generator) -> Array:
    depths, radius = np.zeros((side, side), np.float32), random.uniform(3, 9)
    for x, y in random.integers(
        side, size=(int((side / radius) ** 2 * random.uniform(0, crowding)), 2)
    ).tolist():
        axes = (radius * random.uniform([1, 0.4], [1.6, 1])).round().astype(int).tolist()
        cv2.ellipse(depths, (x, y), axes, random.normal(0, 30), 0, 360, (random.uniform(0.3, 1.5),), -1)
    return cv2.GaussianBlur(depths, (0, 0), 0.8) * _grain(side, random) ** 0.4


def _noise(size: int, wavelength: float, random: Generator) -> Array:
    coarse = random.standard_normal((int(size / wavelength) + 2,) * 2, np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _grain(size: int, random: Generator) -> Array:
    return np.exp(_noise(size, random.uniform(1.2, 3), random) * random.uniform(0.2, 0.7))


def _stained(pixels: Pixels, depth: Array, random: Generator) -> Pixels:
    stain = STAINS[random.integers(len(STAINS))] * np.exp(random.normal(0, 0.12, 3))
    return as_bytes(pixels * np.exp(-(depth[..., None] * stain).astype(np.float32)))
