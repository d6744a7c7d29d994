"""Single drawn cells, as patches of optical density with the nucleus in the middle. Sizes are in microns."""

import cv2
import numpy as np

from diagnosis.results import Array

MICRONS_PER_PIXEL = 0.25
PATCH = 320

# Optical density in red, green and blue of one layer of each stain.
CYAN = np.array([0.56, 0.30, 0.24], np.float32)
BLUE = np.array([0.48, 0.36, 0.22], np.float32)
PINK = np.array([0.08, 0.38, 0.34], np.float32)
ORANGE = np.array([0.10, 0.50, 0.70], np.float32)
HAEMATOXYLIN = np.array([0.88, 1.20, 0.68], np.float32)

_DOWN, _ACROSS = (np.mgrid[:PATCH, :PATCH].astype(np.float32) - PATCH // 2) * MICRONS_PER_PIXEL


def _blur(layer: Array, microns: float) -> Array:
    return cv2.GaussianBlur(layer, (0, 0), microns / MICRONS_PER_PIXEL)


class Painter:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random

    def squamous_cell(self) -> Array:
        """A superficial cell (pink, with a shrunken dark nucleus) or an intermediate one (cyan)."""
        between = self.random.uniform
        superficial = self.random.random() < 0.45
        stain = self._mix(PINK, ORANGE, 0.35) if superficial else self._mix(CYAN, BLUE, 0.9)
        body = self._shape(between(23, 29), corners=int(self.random.integers(6, 10)), uneven=0.1, shift=3)
        sheet = self._fold(self._cytoplasm(body, wrinkles=0.5)) * between(0.75, 1.15)
        if superficial:
            nucleus = self._nucleus(between(2.3, 2.8), darkness=1.6, coarseness=0.05, uneven=0.03)
            nucleus += _blur(body * (self.random.random(body.shape) < 5e-4).astype(np.float32), 0.3) * 7
        else:
            nucleus = self._nucleus(between(3.1, 3.6), darkness=0.95, coarseness=0.1, uneven=0.02)
        return sheet[..., None] * stain + nucleus[..., None] * HAEMATOXYLIN

    def koilocyte(self) -> Array:
        """A mature cell with a large, dark, wrinkled nucleus in a sharply edged cavity."""
        between = self.random.uniform
        body = self._shape(between(20, 24), corners=12, uneven=0.07, shift=2)
        cavity = _blur(self._shape(between(12, 13.5), corners=14, uneven=0.07, shift=1.5), 0.7)
        rim = np.maximum(_blur(cavity, 2.5) - cavity, 0)
        sheet = self._cytoplasm(body, wrinkles=0.25) * (1.45 - 0.95 * cavity + 2.2 * rim)
        stain = self._mix(ORANGE, PINK, 0.6) if self.random.random() < 0.6 else self._mix(BLUE, CYAN, 0.6)
        nucleus = self._nucleus(between(6.3, 7.4), darkness=1.15, coarseness=0.17, uneven=0.06)
        return sheet[..., None] * stain + nucleus[..., None] * HAEMATOXYLIN

    def high_grade_cell(self) -> Array:
        """A small cell that is mostly nucleus, with coarse chromatin and a notched membrane."""
        radius = self.random.uniform(5.6, 7)
        body = self._shape(radius + self.random.uniform(2.6, 4.2), corners=12, uneven=0.08, shift=1)
        sheet = self._cytoplasm(body, wrinkles=0.15) * self.random.uniform(1.9, 2.5)
        nucleus = self._nucleus(radius, darkness=1.15, coarseness=0.3, uneven=0.07)
        return sheet[..., None] * self._mix(BLUE, CYAN, 0.7) + nucleus[..., None] * HAEMATOXYLIN

    def leukocyte(self) -> Array:
        body = self._shape(4.3, corners=12, uneven=0.07)
        lobes = np.zeros_like(body)
        turn = self.random.uniform(0, 2 * np.pi)
        for lobe in range(int(self.random.integers(3, 5))):
            angle, radius = turn + lobe * 1.5, self.random.uniform(1.25, 1.75)
            lobes[np.hypot(_ACROSS - 2.1 * np.cos(angle), _DOWN - 2.1 * np.sin(angle)) < radius] = 1
        return _blur(body, 0.4)[..., None] * BLUE * 0.8 + _blur(lobes, 0.25)[..., None] * HAEMATOXYLIN * 2

    def _mix(self, stain: Array, other: Array, at_most: float) -> Array:
        return stain + (other - stain) * self.random.uniform(0, at_most)

    def _noise(self, microns: float) -> Array:
        cells = int(PATCH * MICRONS_PER_PIXEL / microns)
        coarse = self.random.standard_normal((cells, cells), np.float32)
        return cv2.resize(coarse, (PATCH, PATCH), interpolation=cv2.INTER_CUBIC)

    def _shape(self, radius: float, *, corners: int, uneven: float, shift: float = 0) -> Array:
        angles = (np.arange(corners) + self.random.uniform(-0.3, 0.3, corners)) * 2 * np.pi / corners
        reach, stretch = radius * (1 + self.random.normal(0, uneven, corners)), self.random.uniform(1, 1.15)
        points = reach * (np.cos(angles) * stretch + 1j * np.sin(angles) / stretch)
        points = (points + self.random.uniform(0, shift)) * np.exp(1j * self.random.uniform(0, 2 * np.pi))
        mask = np.zeros((PATCH, PATCH), np.float32)
        outline = np.column_stack([points.real, points.imag]) / MICRONS_PER_PIXEL + PATCH // 2
        cv2.fillPoly(mask, [outline.round().astype(np.int32)], (1.0,))
        rounded = _blur(mask, min(radius / 6, 1.5)) + 0.05 * self._noise(3)
        return np.clip((rounded - 0.5) * 12 + 0.5, 0, 1)

    def _cytoplasm(self, body: Array, *, wrinkles: float) -> Array:
        creases = np.zeros_like(body)
        for _ in range(9):
            steps = self.random.normal(0, 9, 2) + self.random.normal(0, 3, (12, 2))
            line = self.random.uniform(70, PATCH - 70, 2) + np.cumsum(steps, axis=0)
            cv2.polylines(creases, [line.astype(np.int32)], False, (self.random.uniform(0.3, 1),), 2)
        creases = _blur(creases, 0.35) + 1.6 * _blur(creases, 1.6)
        grain = 0.13 * self._noise(14) + 0.06 * self._noise(3) + 0.075 * self._noise(0.7)
        curled_edge = np.maximum(body - _blur(body, 0.7), 0) * np.maximum(1 + self._noise(10), 0.3)
        return body * (0.62 + 0.42 * _blur(body, 6) + grain + wrinkles * creases) + curled_edge

    def _fold(self, sheet: Array) -> Array:
        """Turn an edge or two of a flat cell back over itself."""
        for _ in range(int(self.random.integers(0, 3))):
            angle, distance = self.random.uniform(0, 2 * np.pi), self.random.uniform(16, 22)
            beyond = _ACROSS * np.cos(angle) + _DOWN * np.sin(angle) - distance + 0.4 * self._noise(12)
            mirror = [
                ((axis - 2 * beyond * part) / MICRONS_PER_PIXEL + PATCH // 2).astype(np.float32)
                for axis, part in ((_ACROSS, np.cos(angle)), (_DOWN, np.sin(angle)))
            ]
            flap = cv2.remap(sheet, mirror[0], mirror[1], cv2.INTER_LINEAR)
            sheet = (sheet + 0.85 * flap) * np.clip(-beyond * 3, 0, 1)
        return sheet

    def _nucleus(self, radius: float, *, darkness: float, coarseness: float, uneven: float) -> Array:
        shape = _blur(self._shape(radius, corners=16, uneven=uneven), 0.15)
        membrane = np.maximum(shape - _blur(shape, 0.5), 0)
        chromatin = 0.8 * self._noise(0.9) + 0.5 * self._noise(2)
        return darkness * (shape * np.maximum(1 + coarseness * chromatin, 0.3) + 0.9 * membrane)
