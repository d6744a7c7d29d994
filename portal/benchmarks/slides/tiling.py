"""Slides for tests and benchmarks: real fields laid side by side on glass, as a pyramidal TIFF.

Each field is encoded once and its tiles are written again and again, so that gigapixels take seconds.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from diagnosis.imaging.preparation import FIELD_CAST, glass_colour, thumbnail, whiten
from diagnosis.results import Array, Pixels

FIELD_WIDTH, FIELD_HEIGHT = 1280, 896  # as much of a CRIC field as halves evenly down the pyramid
BARE = -1
GLASS = 250
COVERED = 0.5  # CRIC's fields are twice as crowded as a smear of 12 cells a megapixel
# By downsample. Each divides a field evenly, and into the multiples of 16 that TIFF asks for.
TILES = {1: (640, 448), 2: (320, 224), 4: (320, 224), 8: (160, 112)}
COARSE = (16, 64)


def as_scanned(field: Pixels) -> Pixels:
    """Cut to size and under the one white light of a scanner. Positions stay as they were."""
    lit = whiten(field, glass_colour(thumbnail(field)), FIELD_CAST)
    return lit[:FIELD_HEIGHT, :FIELD_WIDTH]


def smear_layout(pixels: float, fields: int, covered: float) -> Array:
    """For each place on a slide of about this size, a field or BARE. The smear is a disc in the middle."""
    rows = max(1, round(np.sqrt(pixels) / FIELD_HEIGHT))
    columns = max(1, round(pixels / (rows * FIELD_HEIGHT * FIELD_WIDTH)))
    down, across = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    inner = np.argsort(np.hypot(down, across), axis=None, kind="stable")[: round(covered * rows * columns)]
    layout = np.full(rows * columns, BARE)
    layout[inner] = np.arange(len(inner)) % fields
    return layout.reshape(rows, columns)


def write_slide(
    path: Path, fields: Sequence[Pixels], layout: Array, microns_per_pixel: float | None = 0.25
) -> Path:
    """`layout[row][column]` is an index into `fields`, which are `as_scanned`, or BARE."""
    layout = np.asarray(layout)
    rows, columns = layout.shape

    @cache
    def shrunk(index: int, step: int) -> Array:
        size = (FIELD_WIDTH // step, FIELD_HEIGHT // step)
        if index == BARE:
            return np.full((*size[::-1], 3), GLASS, np.uint8)
        return cv2.resize(fields[index], size, interpolation=cv2.INTER_AREA)

    @cache
    def tile(index: int, step: int, left: int, top: int) -> bytes:
        width, height = TILES[step]
        return _jpeg(shrunk(index, step)[top : top + height, left : left + width])

    def tiles(step: int) -> Iterator[bytes]:
        width, height = TILES[step]
        for row in layout.tolist():
            for top in range(0, FIELD_HEIGHT // step, height):
                for index in row:
                    for left in range(0, FIELD_WIDTH // step, width):
                        yield tile(index, step, left, top)

    def coarse(step: int) -> Array:
        return np.concatenate([np.hstack([shrunk(index, step) for index in row]) for row in layout.tolist()])

    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for step in (*TILES, *COARSE):
            per_centimetre = 1e4 / (microns_per_pixel * step) if microns_per_pixel else 1
            file.write(
                tiles(step) if step in TILES else coarse(step),
                shape=(rows * FIELD_HEIGHT // step, columns * FIELD_WIDTH // step, 3),
                dtype=np.uint8,
                tile=TILES[step][::-1] if step in TILES else (256, 256),
                compression="jpeg",
                subsampling=(2, 2),
                subfiletype=int(step > 1),
                resolution=(per_centimetre, per_centimetre),
                resolutionunit="CENTIMETER" if microns_per_pixel else "NONE",
                metadata=None,
            )
    return path


def _jpeg(pixels: Array) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(pixels), level=90, subsampling="420"))
