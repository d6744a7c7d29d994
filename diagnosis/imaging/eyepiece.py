"""The lit circle in a photo taken through an eyepiece, and how the light falls off towards its rim."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import scipy
from cachetools import LRUCache, cached

from diagnosis.results import Array, Pixels

BRIGHTEST_SURROUND = 0.55  # as a share of the glass's brightness
# How far from the surround's colour the edge is sought, towards the glass. The widest circle comes first,
# since a dim rim has circles of equal light inside the true one.
EDGE_LEVELS = (0.05, 0.1, 0.25, 0.5)
LIT_OUTSIDE = 0.15  # on the same scale
SMALLEST_VIEW = 0.02  # as a share of the picture
LARGEST_RADIUS = 1.5  # as a share of the picture's longer side
LEAST_ARC = 40  # thumbnail pixels
ON_THE_CIRCLE = 0.025  # as a share of the radius
MOST_SKEW = 0.25  # A phone held askew sees an ellipse, with axes that differ by about this share.
ROUGHEST_SURROUND = 0.012  # as a share of the glass's brightness
DIMMEST_RIM = 0.25  # Dimmer pixels hold too little to be brightened.
LIGHT_BLOCK = 12  # thumbnail pixels


@dataclass(frozen=True)
class Eyepiece:
    """Lengths are shares of the picture's width, so that they hold at any size of it."""

    x: float
    y: float
    radius: float  # up to where the edge begins to fade
    skew: tuple[float, float] = (0, 0)  # as `_squared_distance` takes it
    light: tuple[float, ...] = (0, 0, 0, 0)  # the weights of `_light_terms`

    def inside(self, shape: tuple[int, ...], margin: float = 0) -> Array:
        return (
            _squared_distance(*self.places(shape), self.skew) < (1 - margin / (self.radius * shape[1])) ** 2
        )

    def lit_outside(self, small: Pixels) -> float:
        """How much is lit beyond the circle, against the circle's own area. Lettering does not count."""
        bright = np.maximum.reduce(cv2.split(small))
        outside = ~self.inside(small.shape, -0.15 * self.radius * small.shape[1])
        if not outside.any():
            return 0.0
        dark = np.percentile(bright[outside], 25)
        lit = outside & (bright > dark + LIT_OUTSIDE * (np.percentile(bright, 99.5) - dark))
        patches = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
        return float(patches.sum() / self.inside(small.shape).sum())

    def evenly_lit(self, pixels: Pixels) -> Pixels:
        """The picture with its rim as bright as its middle. What lies outside means nothing."""
        height, width = pixels.shape[:2]
        coarse = (max(2, round(128 * height / width)), 128)
        light = np.tensordot(self.light, _light_terms(*self.places(coarse), self.skew), 1)
        gain = np.exp(light[self.inside(coarse)].max() - light).clip(1, 1 / DIMMEST_RIM)
        gains = cv2.resize(gain.astype(np.float32), (width, height), interpolation=cv2.INTER_LINEAR)
        channels = [cv2.multiply(channel, gains, dtype=cv2.CV_8U) for channel in cv2.split(pixels)]
        return cv2.merge(channels).astype(np.uint8, copy=False)

    def places(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Of the columns and of the rows, in radii from the centre."""
        down, across = ((np.arange(side, dtype=np.float32) + 0.5) / shape[1] for side in shape[:2])
        return (across[None] - self.x) / self.radius, (down[:, None] - self.y) / self.radius


# The white balance and each check of quality ask about the same thumbnail in turn.
@cached(LRUCache(4), key=lambda small: (small.shape, small.tobytes()), lock=threading.Lock())
def find_eyepiece(small: Pixels) -> Eyepiece | None:
    """In a thumbnail. The circle may lie anywhere, and reach beyond the picture.

    Whatever is outside it goes unjudged. So the edge must be round, and the outside dark and without detail,
    which a clump of cells is not.
    """
    if min(small.shape[:2]) < LEAST_ARC:
        return None
    corners = [np.median(small[y, x], axis=(0, 1)) for y in np.s_[:5, -5:] for x in np.s_[:5, -5:]]
    # The darkest corner is the surround's, unless a cell lies in one that the circle reaches.
    dark = sorted((corner for corner in corners if corner.max() < BRIGHTEST_SURROUND * 255), key=np.sum)
    tries = (_find_within(small, surround.astype(np.float32)) for surround in dark[:2])
    return next(filter(None, tries), None)


def _find_within(small: Pixels, surround: Array) -> Eyepiece | None:
    height, width = small.shape[:2]
    bright = np.maximum.reduce(cv2.split(small)).astype(np.float32)
    glass = float(np.percentile(bright, 99.5))
    if surround.max() >= BRIGHTEST_SURROUND * glass:
        return None
    # Cells on a dim rim can be darker than a grey surround, but they have another colour.
    unlike = np.maximum.reduce(cv2.split(np.abs(small - surround)))
    for level in EDGE_LEVELS:
        if not (circle := _circle_around(unlike > level * (glass - surround.max()))):
            continue
        x, y, radius, *skew = circle
        distance = np.sqrt(_squared_distance(np.arange(width) - x, np.arange(height)[:, None] - y, skew))
        inner, outer = _fading_edge(bright, distance, radius)
        if np.mean(distance < inner) > SMALLEST_VIEW and _is_surround(bright, distance > outer, glass):
            found = Eyepiece((x + 0.5) / width, (y + 0.5) / width, inner / width, (skew[0], skew[1]))
            return replace(found, light=_fit_light(bright, found))
    return None


def _squared_distance(across: Array, down: Array, skew: Sequence[float]) -> Array:
    """From the centre, such that it is the same all along the ellipse."""
    return (1 + skew[0]) * across**2 + (1 - skew[0]) * down**2 + 2 * skew[1] * across * down


def _circle_around(lit: Array) -> list[float] | None:
    """The centre, radius and skew that the largest lit patch's outline follows, off the picture's border."""
    lit = cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not outlines:
        return None
    largest = max(outlines, key=cv2.contourArea)
    # Dark cells on the edge bite into the outline, but not into its hull.
    hull, arc = np.zeros_like(lit), np.zeros_like(lit)
    cv2.polylines(hull, [cv2.convexHull(largest)], True, 1)
    cv2.polylines(arc, [largest], True, 1, 3)
    down, across = (places + 1.0 for places in np.nonzero(np.logical_and(hull, arc)[1:-1, 1:-1]))
    if len(down) < LEAST_ARC:
        return None
    terms = np.column_stack([2 * across, 2 * down, np.ones_like(down)])
    x, y, rest = np.linalg.lstsq(terms, across**2 + down**2)[0]

    def misses(circle: Sequence[float], across: Array = across, down: Array = down) -> Array:
        return (
            np.sqrt(np.abs(_squared_distance(across - circle[0], down - circle[1], circle[3:]))) - circle[2]
        )

    # A short arc fits many ellipses, so the rounder one is preferred.
    start = (x, y, np.sqrt(abs(rest + x * x + y * y)), 0, 0)
    fit = scipy.optimize.least_squares(
        lambda c: np.append(misses(c), 10 * c[3:]), start, loss="soft_l1", x_scale="jac", max_nfev=40
    )
    circle, radius = fit.x.tolist(), fit.x[2]
    is_round = np.mean(np.abs(misses(circle)) < max(1.5, ON_THE_CIRCLE * min(radius, *lit.shape))) > 0.85
    holds_patch = misses(circle, *largest[:, 0].T).max() < 4 * ON_THE_CIRCLE * radius
    is_eyepiece = radius < LARGEST_RADIUS * max(lit.shape) and np.hypot(*circle[3:]) < MOST_SKEW
    return circle if is_round and holds_patch and is_eyepiece else None


def _fading_edge(bright: Array, distance: Array, radius: float) -> tuple[float, float]:
    """The radii between which the light drops to the surround's. A phone seldom has the edge in focus."""
    reach = max(6, round(0.15 * radius))
    first = max(0, round(radius) - reach)
    rings = np.round(distance).astype(int) - first
    near = (rings >= 0) & (rings <= 2 * reach)
    present = np.unique(rings[near])
    drops = -np.diff(scipy.ndimage.mean(bright[near], rings[near], present))
    if not len(drops):
        return 0, np.inf
    steepest = int(drops.argmax())
    gentle = np.flatnonzero(drops < 0.2 * drops[steepest])
    start = max(gentle[gentle < steepest], default=0)
    end = min(gentle[gentle > steepest], default=len(drops))
    return float(first + present[start] - 1), float(first + present[end] + 1)


def _is_surround(bright: Array, outside: Array, glass: float) -> bool:
    """A phone's date stamp or a reflection may lie on it."""
    if np.count_nonzero(outside) < LEAST_ARC:
        return False
    detail = np.abs(bright - cv2.medianBlur(bright, 5))
    is_dark = np.percentile(bright[outside], 90) < BRIGHTEST_SURROUND * glass
    return bool(is_dark and np.percentile(detail[outside], 75) <= ROUGHEST_SURROUND * glass)


def _light_terms(across: Array, down: Array, skew: Sequence[float]) -> Array:
    """A tilt, and a fall towards the rim, of the light's logarithm."""
    squared = np.minimum(_squared_distance(across, down, skew), 1.2)
    return np.stack(np.broadcast_arrays(across, down, -squared, -(squared**3)))


def _fit_light(bright: Array, eyepiece: Eyepiece) -> tuple[float, ...]:
    """A smooth surface laid on top of the picture, so that it rests on the glass and not on the cells."""
    height, width = (side // LIGHT_BLOCK * LIGHT_BLOCK for side in bright.shape)

    def blocks(values: Array) -> Array:
        cut = values[:height, :width].reshape(-1, LIGHT_BLOCK, width // LIGHT_BLOCK, LIGHT_BLOCK)
        return cut.swapaxes(1, 2).reshape(-1, LIGHT_BLOCK**2)

    lit = blocks(cv2.medianBlur(bright, 3) * eyepiece.inside(bright.shape))
    used = np.flatnonzero(lit.max(axis=1) > 0)
    if not len(used):
        return eyepiece.light
    peaks = (used, lit[used].argmax(axis=1))
    places = [blocks(axis)[peaks] for axis in np.broadcast_arrays(*eyepiece.places(bright.shape))]
    terms, levels = (
        np.column_stack([np.ones(len(used)), *_light_terms(places[0], places[1], eyepiece.skew)]),
        np.log(lit[peaks]),
    )
    # The rim is never brighter than the middle, so a clump in the middle is not taken for a shadow.
    bounds, weights = ((-np.inf, -np.inf, -np.inf, 0, 0), np.inf), np.ones(len(used))
    for _ in range(12):
        fit = scipy.optimize.lsq_linear(terms * weights[:, None], levels * weights, bounds, method="bvls").x
        above = levels - terms @ fit
        weights = np.sqrt(np.where(above > 0, 0.9, 0.1) / np.maximum(np.abs(above), 0.005))
    return tuple(fit[1:].tolist())
