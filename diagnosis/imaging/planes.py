"""Choosing among the focal planes of one view."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import cv2
import numpy as np
from PIL import Image

from diagnosis.results import Array, Pixels

LEAST_LIKENESS = 0.6  # The correlation of two pages of one view, seen from afar.
FAINTEST_VIEW = 2.0  # Grey levels of deviation. A fainter page is bare glass.
SMALLEST_VIEW = 256  # Pixels a side. A smaller page is a thumbnail.


@dataclass(frozen=True)
class Decoded:
    """A picture as Pillow holds it. Making an array of it takes twice the memory again."""

    image: Image.Image
    microns_per_pixel: float | None = None
    note: str | None = None
    several_views: bool = False  # Another page shows other cells, which this picture leaves out.

    def noting(self, note: str) -> "Decoded":
        return replace(self, note=f"{self.note} {note}" if self.note else note)


def sharpness(pixels: Pixels, counted: Array | None = None) -> float:
    # Smoothed first, so that a noisy plane does not pass for a sharp one.
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F), mask=counted)[1][0, 0])


def best_of(planes: Iterable[Decoded], page: int, pages: int, smaller: Iterable[Decoded]) -> Decoded:
    """The sharpest of the planes, with a note on whatever else the file holds.

    The planes start at `page`, and are the largest of the file's `pages`. `smaller` has the other pages
    that are large enough to be views of their own.
    """
    planes = iter(planes)
    first, second = next(planes), next(planes, None)
    if second:
        seen, best, most = [], first, -1.0
        for number, plane in enumerate(chain((first, second), planes), 1):
            seen.append(_from_afar(plane))
            if (value := sharpness(np.asarray(plane.image))) > most:
                best, most, chosen = plane, value, number
        best = best.noting(f"The file has {len(seen)} planes. Only plane {chosen}, the sharpest, was used.")
    elif pages > 1:
        seen = []
        best = first.noting(f"The file has {pages} pages. Only page {page + 1}, the largest, was used.")
    else:
        return first
    used, others = _from_afar(best), [*seen, *map(_from_afar, smaller)]
    return replace(best, several_views=any(_shows_other_cells(other, used) for other in others))


def _from_afar(plane: Decoded) -> Array:
    small = np.asarray(plane.image.resize((48, 48), Image.Resampling.BOX).convert("L"), np.float32)
    return cv2.GaussianBlur(small, (0, 0), 1.5).ravel()


def _shows_other_cells(other: Array, used: Array) -> bool:
    if other.std() < FAINTEST_VIEW:
        return False
    return bool(not used.std() or np.corrcoef(other, used)[0, 1] < LEAST_LIKENESS)
