"""Putting marks into the upright frame. Some tools draw on the pixels as stored, whatever EXIF says."""

from dataclasses import replace

from annotations.errors import Refused
from annotations.exchange.material import Marking
from annotations.models import Cell
from diagnosis.imaging.reading import RefusedImage, orientation_of, read_image

Size = tuple[int, int]

# What makes each EXIF orientation upright: swapping the axes, then mirroring x, then mirroring y.
TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def from_stored(markings: list[Marking], data: bytes) -> list[Marking]:
    """For marks that were drawn on the pixels as they are stored."""
    if not (turn := TURNS.get(orientation_of(data))):
        return markings
    height, width, _ = read_image(data).pixels.shape
    return [_turned(marking, (width, height), *turn) for marking in markings]


def from_stated(markings: list[Marking], data: bytes, stated: Size | None) -> list[Marking]:
    """For marks that may be in either frame. Only the size that their tool saw can tell which."""
    if not markings:
        return markings
    try:
        turn, (height, width, _) = TURNS.get(orientation_of(data)), read_image(data).pixels.shape
    except RefusedImage:  # Whoever reads the picture next is told what is wrong with it.
        return markings
    stored = (height, width) if turn and turn[0] else (width, height)
    if stated not in (None, stored, (width, height)):
        raise Refused(f"It is {width} by {height} pixels, but its marks were drawn on another size.")
    if not turn:
        return markings
    if stated is None or width == height or not turn[0]:
        raise Refused(
            "Its EXIF data turns it, and the COCO file does not show whether the marks were drawn before "
            "or after the turn. Save the image without that data, as it looked when it was marked."
        )
    if stated == stored:
        return [_turned(marking, (width, height), *turn) for marking in markings]
    return markings


def _turned(marking: Marking, upright: Size, swap: bool, mirror_x: bool, mirror_y: bool) -> Marking:
    if marking.shape == Cell.Shape.IMAGE:
        return marking
    if swap:
        marking = replace(marking, x=marking.y, y=marking.x, width=marking.height, height=marking.width)
    x, y = marking.x, marking.y
    if not (0 <= x < upright[0] and 0 <= y < upright[1]):
        raise Refused("Its EXIF data turns it, and a mark lies outside its pixels as they are stored.")
    # A nucleus is at a pixel, whereas a box's centre is measured between its edges.
    pixel = marking.shape == Cell.Shape.NUCLEUS
    return replace(
        marking,
        x=upright[0] - max(x + pixel, 1) if mirror_x else x,
        y=upright[1] - max(y + pixel, 1) if mirror_y else y,
    )
