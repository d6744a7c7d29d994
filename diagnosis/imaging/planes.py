"""Choosing among the focal planes of one view."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from diagnosis.results import Array, Pixels


@dataclass(frozen=True)
class Decoded:
    """A picture as Pillow holds it. Making an array of it takes twice the memory again."""

    image: Image.Image
    microns_per_pixel: float | None = None
    note: str | None = None

    def noting(self, note: str) -> "Decoded":
        return replace(self, note=f"{self.note} {note}" if self.note else note)


def sharpness(pixels: Pixels, counted: Array | None = None) -> float:
    # Smoothed first, so that a noisy plane does not pass for a sharp one.
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F), mask=counted)[1][0, 0])


def best_of(planes: Iterable[Decoded], count: int, page: int, pages: int) -> Decoded:
    """The sharpest of `count` planes, with a note on whatever else the file holds.

    The planes start at `page`, and are the largest of the file's `pages`.
    """
    if count > 1:
        number, best = max(enumerate(planes, 1), key=lambda plane: sharpness(np.asarray(plane[1].image)))
        return best.noting(f"The file has {count} planes. Only plane {number}, the sharpest, was used.")
    (only,) = planes
    if pages > 1:
        return only.noting(f"The file has {pages} pages. Only page {page + 1}, the largest, was used.")
    return only
