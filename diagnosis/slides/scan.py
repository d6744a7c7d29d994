"""A scanned slide, in any format. Only the specimen is ever read, not the label or macro photo."""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageCms

from diagnosis.imaging.preparation import glass_colour, thumbnail
from diagnosis.imaging.refusals import RefusedImage
from diagnosis.results import Array, Pixels
from diagnosis.slides.files import slide_in
from diagnosis.slides.opening import open_slide
from diagnosis.slides.pyramid import DamagedSlide

MAX_PIXELS = 100 * 10**9
MAX_PIXELS_IN_SMALLEST_LEVEL = 256 * 10**6
MOST_PIXELS_AT_ONCE = 4400**2
NEAR_ENOUGH = 1.05  # a level this much coarser than was asked for still serves


class Box(NamedTuple):
    """In the slide's full-size pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.width + 2 * margin, self.height + 2 * margin)

    def within(self, other: "Box") -> "Box":
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, min(self.right, other.right) - left, min(self.bottom, other.bottom) - top)

    def split(self, side: int) -> list["Box"]:
        return [
            Box(left, top, side, side).within(self)
            for top in range(self.top, self.bottom, side)
            for left in range(self.left, self.right, side)
        ]


class Scanned(NamedTuple):
    pixels: Pixels
    present: Array  # False where the file has no tile


class Scan:
    """A slide's file, or a folder with its files. Positions count from the corner of what was scanned."""

    def __init__(self, path: Path, parts: Sequence[Path] = ()) -> None:
        """`parts` are all the slide's files, where its folder holds other slides too."""
        files = slide_in(path) if path.is_dir() else list(parts) or [path]
        self.path, self._colours = files[0], threading.Lock()
        self._opened = open_slide(files)
        self._pyramid = self._opened.pyramid
        self.downsamples, self.microns_per_pixel = self._pyramid.downsamples, self._pyramid.microns_per_pixel
        self._bounds = Box(*self._pyramid.bounds)
        self.whole = Box(0, 0, self._bounds.width, self._bounds.height)
        pixels = self.whole.width * self.whole.height
        if not 0 < pixels <= MAX_PIXELS:
            raise RefusedImage(f"The slide is empty, or over the limit of {MAX_PIXELS // 10**9} gigapixels.")
        if pixels / self.downsamples[-1] ** 2 > MAX_PIXELS_IN_SMALLEST_LEVEL:
            raise RefusedImage("The slide has no reduced levels to zoom out on. Export it as a pyramid.")

    @property
    def note(self) -> str:
        if self._pyramid.planes > 1:
            return f"The slide has {self._pyramid.planes} focal planes. Each region is read in its sharpest."
        return "A whole slide is read in one focal plane, the scanner's default."

    def check_is_one_scan(self) -> None:
        """Before a slide is taken in. A lesion could lie in an area that is not read."""
        if (count := self._opened.scans) > 1:
            raise RefusedImage(f"The slide holds {count} scanned areas. Export each as a slide of its own.")

    def read(self, box: Box, downsample: float = 1) -> Pixels:
        """The box in sRGB, this many times smaller, for viewing. What was not scanned is white."""
        return _without_alpha(self._read_with_alpha(box, downsample))

    def read_scanned(self, box: Box, downsample: float = 1) -> Scanned:
        """The same for analysis. What was not scanned takes the colour of the glass that was, because
        white balance goes by the brightest pixels, and would take white paint for the glass."""
        layer = self._read_with_alpha(box, downsample)
        pixels, alpha = _without_alpha(layer), cv2.extractChannel(layer, 3)
        if alpha.min() < 255:
            small = thumbnail(layer)
            if len(real := small[small[..., 3] == 255, :3]) or len(real := pixels[alpha == 255]):
                dimming = np.multiply.outer(1 - np.arange(256) / 255, 255 - glass_colour(real))
                pixels = cv2.subtract(pixels, dimming.round().astype(np.uint8)[alpha]).astype(np.uint8)
        return Scanned(pixels, alpha > 127)

    def _read_with_alpha(self, box: Box, downsample: float) -> Pixels:
        width, height = (max(1, round(side / downsample)) for side in (box.width, box.height))
        return self._read(box, width, height, self._level_for(downsample))

    def _level_for(self, downsample: float) -> int:
        return max(0, sum(own <= downsample * NEAR_ENOUGH for own in self.downsamples) - 1)

    def _read(self, box: Box, width: int, height: int, level: int) -> Pixels:
        step = self.downsamples[level]
        size = (max(1, round(box.width / step)), max(1, round(box.height / step)))
        if size[0] * size[1] > MOST_PIXELS_AT_ONCE and height > 1:
            upper = box._replace(height=round(box.height * (height // 2) / height))
            lower = box._replace(top=upper.bottom, height=box.height - upper.height)
            halves = ((upper, height // 2), (lower, height - height // 2))
            return np.concatenate([self._read(half, width, rows, level) for half, rows in halves])
        # On the level's own grid, or OpenSlide would blur the pixels to shift them by a fraction.
        places = (box.left + self._bounds.left, box.top + self._bounds.top)
        left, top = (round(round(place / step) * step) for place in places)
        pixels = np.asarray(self._decode((left, top), level, size))
        if size != (width, height):
            pixels = cv2.resize(pixels, (width, height), interpolation=_resampling(width / size[0]))
        return pixels.astype(np.uint8, copy=False)

    def _decode(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image:
        layer = self._pyramid.read(corner, level, size)
        if self._to_srgb:
            with self._colours:
                layer = self._to_srgb.apply(layer)
        if (alpha := layer.getchannel("A")).getextrema() != (255, 255):
            layer = Image.alpha_composite(Image.new("RGBA", size, "white"), layer)
            layer.putalpha(alpha)
        return layer

    @cached_property
    def _to_srgb(self) -> ImageCms.ImageCmsTransform | None:
        try:
            profile = self._pyramid.profile()
            return (
                None
                if profile is None or profile.profile.xcolor_space.strip() != "RGB"
                else ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), "RGBA", "RGBA")
            )
        except ImageCms.PyCMSError as error:
            raise DamagedSlide("The slide's colour profile is damaged. Export it again as sRGB.") from error


def _without_alpha(layer: Pixels) -> Pixels:
    """NumPy is slow along so short an axis."""
    return cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB).astype(np.uint8, copy=False)


def _resampling(factor: float) -> int:
    return cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
