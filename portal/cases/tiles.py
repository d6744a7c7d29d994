"""Pictures for the browser. Each is encoded afresh from pixels, so none carries the file's metadata."""

import io
import math
import threading

from cachetools import LRUCache, cached
from PIL import Image as Pillow

from annotations.analysis.scans import scan_of
from annotations.models import Cell, Image
from annotations.review.matching import USUAL_MICRONS_PER_PIXEL
from diagnosis.imaging.reading import decode
from diagnosis.imaging.refusals import MAX_PIXELS
from diagnosis.slides.scan import Box, DamagedSlide
from portal.server.decoding import turn_to_decode
from portal.server.seats import seat_released

CELL_TILE_MICRONS = 56  # a superficial cell just fits
CELL_TILE_PIXELS = 224
VIEWER_TILE_PIXELS = 512
THUMBNAIL_PIXELS = 256
BEYOND_THE_EDGE = (222, 222, 222)


class NoSuchTile(LookupError):
    pass


def scale_of(image: Image) -> tuple[float | None, str | None]:
    """The image's microns per pixel, and where that figure came from."""
    for source in (image, image.analysis):
        if source and source.microns_per_pixel:
            return source.microns_per_pixel, source.scale_from
    return None, None


def cell_tile(cell: Cell) -> bytes:
    return tile_around(cell.image, cell.x, cell.y)


def tile_around(image: Image, x: int, y: int) -> bytes:
    """A square of the same physical size whatever the camera, since a cell's size is evidence."""
    if x >= image.width or y >= image.height:
        raise NoSuchTile
    side = round(CELL_TILE_MICRONS / (scale_of(image)[0] or USUAL_MICRONS_PER_PIXEL))
    square = Pillow.new("RGB", (side, side), BEYOND_THE_EDGE)
    around = Box(x - side // 2, y - side // 2, side, side)
    inside = around.within(Box(0, 0, image.width, image.height))
    square.paste(_reduced(image, inside, 1), (inside.left - around.left, inside.top - around.top))
    return as_jpeg(square.resize((CELL_TILE_PIXELS, CELL_TILE_PIXELS), Pillow.Resampling.LANCZOS))


def viewer_tile(image: Image, level: int, column: int, row: int) -> bytes:
    """A Deep Zoom tile: the last level is the image at full size, and tiles overlap by one pixel."""
    last_level = math.ceil(math.log2(max(image.width, image.height)))
    if level > last_level:
        raise NoSuchTile
    step = 2 ** (last_level - level)
    left, right = _span(column, step, image.width)
    top, bottom = _span(row, step, image.height)
    return as_jpeg(_reduced(image, Box(left, top, right - left, bottom - top), step))


def thumbnail(image: Image) -> bytes:
    step = math.ceil(max(image.width, image.height) / THUMBNAIL_PIXELS)
    return as_jpeg(_reduced(image, Box(0, 0, image.width, image.height), step))


def _reduced(image: Image, box: Box, step: int) -> Pillow.Image:
    if not image.is_slide:
        with seat_released():
            return _decoded(image).reduce(step, (box.left, box.top, box.right, box.bottom))
    # Deep Zoom rounds a level's size up.
    box = box._replace(width=math.ceil(box.width / step) * step, height=math.ceil(box.height / step) * step)
    try:
        with scan_of(image) as scan:
            return Pillow.fromarray(scan.read(box, step))
    except DamagedSlide:
        raise NoSuchTile from None


def _span(index: int, step: int, length: int) -> tuple[int, int]:
    start = index * VIEWER_TILE_PIXELS
    if start * step >= length:
        raise NoSuchTile
    return max(start - 1, 0) * step, min((start + VIEWER_TILE_PIXELS + 1) * step, length)


# A gallery asks for many tiles of one image at once. The condition makes them share one decoding.
@cached(
    LRUCache(MAX_PIXELS, getsizeof=lambda picture: picture.width * picture.height),
    key=lambda image: image.sha256,
    condition=threading.Condition(),
)
def _decoded(image: Image) -> Pillow.Image:
    with turn_to_decode(image.width * image.height):
        return decode(image.read()).image


def as_jpeg(picture: Pillow.Image) -> bytes:
    buffer = io.BytesIO()
    picture.info.clear()  # Pillow would copy the original's comment, which may name the patient.
    picture.save(buffer, "JPEG", quality=92, subsampling="4:4:4")
    return buffer.getvalue()
