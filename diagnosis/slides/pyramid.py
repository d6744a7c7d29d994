"""What every reader of slides offers, and a pyramid of plain tiles in one focal plane or several."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageCms

from diagnosis.imaging.colour import read_profile
from diagnosis.imaging.planes import sharpness
from diagnosis.imaging.refusals import DECODER_ERRORS, MAX_PLANES, TOO_MANY_PLANES, RefusedImage
from diagnosis.results import Pixels

CUT_SHORT = "The slide is cut short, damaged, or lacks some of its files. Copy or export it again."
DAMAGED_PART = "This part of the slide's file is damaged."
LARGEST_TILE = 4096**2
FOCUS_SQUARE, SMALLEST_FOCUS_SQUARE = 512, 128  # pixels at full size, and on a reduced level
FINEST_OVERVIEW = 7.5  # Cells are analysed on levels that are reduced fewer times than this.
CACHE_BYTES = 32 * 2**20

Pair = tuple[int, int]


class DamagedSlide(RefusedImage):
    """The file, or this part of it, cannot be decoded."""


class Pyramid(Protocol):
    bounds: tuple[int, int, int, int]  # of what was scanned: left, top, width and height
    downsamples: Sequence[float]
    microns_per_pixel: float | None
    planes: int

    def profile(self) -> ImageCms.ImageCmsProfile | None: ...

    def read(self, corner: Pair, level: int, size: Pair) -> Image.Image:
        """RGBA, transparent where nothing was scanned. The corner is in full-size pixels."""


@dataclass(frozen=True, eq=False)
class Grid:
    """One focal plane of one level."""

    size: Pair
    tile_size: Pair
    tile: Callable[[int], Pixels | None]  # by its number, row after row; None if it is absent

    @property
    def shape(self) -> Pair:
        """Columns and rows."""
        return -(-self.size[0] // self.tile_size[0]), -(-self.size[1] // self.tile_size[1])


def reduction(full: Pair, size: Pair) -> float | None:
    """How many times smaller a level is. None if its shape shows that it is some other picture."""
    factor = max(full) / max(size)
    for exact, slack in ((round(factor), 1.0), (factor, 2 + min(size) / 200)):
        if exact >= 1 and all(
            abs(big / exact - small) <= slack for big, small in zip(full, size, strict=True)
        ):
            return exact
    return None


def check_jpeg(data: bytes) -> None:
    """The decoder would fill a tile that ends early with grey."""
    if data.startswith(b"\xff\xd8") and b"\xff\xd9" not in data.rstrip(b"\0")[-16:]:
        raise DamagedSlide(DAMAGED_PART)


class TiledPyramid:
    """Of several focal planes, each square of a fixed grid shows the sharpest."""

    def __init__(self, grids: Sequence[Grid], microns_per_pixel: float | None, profile: bytes | None) -> None:
        if any(not 0 < grid.tile_size[0] * grid.tile_size[1] <= LARGEST_TILE for grid in grids):
            raise RefusedImage("The slide's tiles are over the limit of 4,096 pixels a side.")
        sizes = sorted({grid.size for grid in grids}, reverse=True)
        levels = {
            reduction(sizes[0], size): [grid for grid in grids if grid.size == size] for size in sizes[::-1]
        }
        self.planes = len(levels[1])
        if self.planes > MAX_PLANES:
            raise RefusedImage(TOO_MANY_PLANES)
        # Some scanners reduce only one plane, which may be the blurred one.
        self.downsamples: Sequence[float] = sorted(
            step for step in levels if step and (len(levels[step]) >= self.planes or step > FINEST_OVERVIEW)
        )
        self._levels = [levels[step] for step in self.downsamples]
        self.bounds = (0, 0, *sizes[0])
        self.microns_per_pixel, self._profile = microns_per_pixel, profile
        tiles: LRUCache = LRUCache(CACHE_BYTES, lambda tile: 64 if tile is None else tile.nbytes)
        self._tile = cached(tiles, lock=threading.Lock())(_decode)
        self._sharpest: dict[tuple[int, int, int], Grid] = {}

    def profile(self) -> ImageCms.ImageCmsProfile | None:
        return read_profile(self._profile) if self._profile else None

    def read(self, corner: Pair, level: int, size: Pair) -> Image.Image:
        step, planes = self.downsamples[level], self._levels[level]
        start = (round(corner[0] / step), round(corner[1] / step))
        if len(planes) == 1:
            return Image.fromarray(self._cut(planes[0], start, size))
        side = max(SMALLEST_FOCUS_SQUARE, round(FOCUS_SQUARE / step))
        layer = np.zeros((size[1], size[0], 4), np.uint8)
        for column, row, (left, top, right, bottom) in _overlaps(start, size, (side, side), planes[0].size):
            if (key := (level, column, row)) not in self._sharpest:
                self._sharpest[key] = self._choose(planes, (column * side, row * side), side)
            part = self._cut(self._sharpest[key], (left, top), (right - left, bottom - top))
            layer[top - start[1] : bottom - start[1], left - start[0] : right - start[0]] = part
        return Image.fromarray(layer)

    def _choose(self, planes: list[Grid], start: Pair, side: int) -> Grid:
        def merit(grid: Grid) -> tuple[int, float]:
            square = self._cut(grid, start, (side, side))
            # The border of an absent tile is sharp, however blurred the smear is.
            counted = cv2.erode(square[..., 3], np.ones((13, 13), np.uint8))
            return int(np.count_nonzero(square[..., 3])), sharpness(square, counted)

        return max(planes, key=merit)

    def _cut(self, grid: Grid, start: Pair, size: Pair) -> Pixels:
        layer = np.zeros((size[1], size[0], 4), np.uint8)
        for column, row, (left, top, right, bottom) in _overlaps(start, size, grid.tile_size, grid.size):
            if (tile := self._tile(grid, row * grid.shape[0] + column)) is None:
                continue
            x, y = column * grid.tile_size[0], row * grid.tile_size[1]
            part = tile[top - y : bottom - y, left - x : right - x]
            if part.shape[:2] != (bottom - top, right - left):
                raise DamagedSlide(DAMAGED_PART)
            layer[top - start[1] : bottom - start[1], left - start[0] : right - start[0]] = part
        return layer


def _decode(grid: Grid, number: int) -> Pixels | None:
    try:
        tile = grid.tile(number)
        return None if tile is None else cv2.cvtColor(tile, cv2.COLOR_RGB2RGBA).astype(np.uint8, copy=False)
    except OSError:  # The disk's fault is not the file's, and may pass.
        raise
    except (*DECODER_ERRORS, cv2.error) as error:
        raise DamagedSlide(DAMAGED_PART) from error


def _overlaps(
    start: Pair, size: Pair, cell: Pair, whole: Pair
) -> Iterator[tuple[int, int, tuple[int, int, int, int]]]:
    """The cells of a grid that a box touches, each with the edges of the part that they share."""

    def spans(axis: int) -> list[tuple[int, int, int]]:
        low, high, side = max(start[axis], 0), min(start[axis] + size[axis], whole[axis]), cell[axis]
        numbers = range(low // side, -(-high // side)) if low < high else ()
        return [(n, max(low, n * side), min(high, (n + 1) * side)) for n in numbers]

    columns = spans(0)
    for row, top, bottom in spans(1):
        for column, left, right in columns:
            yield column, row, (left, top, right, bottom)
