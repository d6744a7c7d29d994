"""Choosing among the focal planes of one view."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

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


def best_of(
    planes: Iterable[Decoded], count: int, page: int, pages: int, smaller: Iterable[Decoded]
) -> Decoded:
    """The sharpest of `count` planes, with a note on whatever else the file holds.

    The planes start at `page`, and are the largest of the file's `pages`. `smaller` has the other pages
    that are large enough to be views of their own.
    """
    seen: list[Array] = []

    def merit(numbered: tuple[int, Decoded]) -> float:
        seen.append(_from_afar(numbered[1]))  # Only one plane at a time is kept whole.
        return sharpness(np.asarray(numbered[1].image))

    if count > 1:
        number, best = max(enumerate(planes, 1), key=merit)
        best = best.noting(f"The file has {count} planes. Only plane {number}, the sharpest, was used.")
    else:
        (best,) = planes
        if pages == 1:
            return best
        best = best.noting(f"The file has {pages} pages. Only page {page + 1}, the largest, was used.")
    used, others = _from_afar(best), [*seen, *map(_from_afar, smaller)]
    return replace(best, several_views=any(_shows_other_cells(other, used) for other in others))


def _from_afar(plane: Decoded) -> Array:
    small = np.asarray(plane.image.resize((48, 48), Image.Resampling.BOX).convert("L"), np.float32)
    return cv2.GaussianBlur(small, (0, 0), 1.5).ravel()


def _shows_other_cells(other: Array, used: Array) -> bool:
    if other.std() < FAINTEST_VIEW:
        return False
    return bool(not used.std() or np.corrcoef(other, used)[0, 1] < LEAST_LIKENESS)
