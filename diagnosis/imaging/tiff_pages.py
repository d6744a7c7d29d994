"""What the pages of a field's or a slide's TIFF are: focal planes, colour channels or something else."""

import math
import re
import struct
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from tifffile import TIFF, TiffFile, TiffPage

from diagnosis.imaging.refusals import DAMAGED_TIFF, TOO_DEEP, TOO_MANY_PLANES, RefusedImage
from diagnosis.imaging.scale import ome_elements, scale_in_tiff

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MOST_PAGES = 2_000
COLOURS = ("red", "green", "blue")

Plane = tuple[TiffPage, ...]  # one page, or those of red, green and blue


def open_tiff(source: Path | IO[bytes]) -> TiffFile:
    """With no maker's special reader, some of which open other files that the text names."""
    return TiffFile(source, is_lsm=False, is_ndpi=False, is_scanimage=False, is_ome=False)


def pages_of(file: TiffFile) -> list[TiffPage]:
    """tifffile only logs a chain of pages that breaks off, which would drop planes in silence."""
    pages = cast(list[TiffPage], list(islice(file.pages, MOST_PAGES + 1)))
    if len(pages) > MOST_PAGES:
        raise RefusedImage(TOO_MANY_PLANES)
    if not pages or any(_lacks_a_part(page) for page in pages):
        raise RefusedImage(DAMAGED_TIFF)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(file.filehandle.read(file.tiff.offsetsize)):
        raise RefusedImage(DAMAGED_TIFF)
    return pages


def reduced_pages(page: TiffPage) -> list[TiffPage]:
    """Those in its SubIFDs."""
    found = []
    for index, offset in enumerate((page.subifds or ())[:32]):
        page.parent.filehandle.seek(offset)
        found.append(TiffPage(page.parent, (*page.treeindex, index)))
    if any(map(_lacks_a_part, found)):
        raise RefusedImage(DAMAGED_TIFF)
    return found


def _lacks_a_part(page: TiffPage) -> bool:
    if not (page.imagewidth and page.imagelength and page.dataoffsets):
        return True
    ends = np.add(page.dataoffsets, page.databytecounts, dtype=np.float64)
    return bool(ends.max() > page.parent.filehandle.size)


def size_of(page: TiffPage) -> tuple[int, int]:
    return int(page.imagewidth), int(page.imagelength)


def largest_of(pages: Sequence[TiffPage]) -> list[TiffPage]:
    largest = max(map(size_of, pages), key=math.prod)
    return [page for page in pages if size_of(page) == largest]


def scale_of(page: TiffPage) -> float | None:
    """The text about all pages is on the first one."""
    text = f"{page.description}\n{page.parent.pages.first.description}"
    ratios = [page.tags.valueof(name) for name in ("XResolution", "YResolution")]
    return scale_in_tiff(text, size_of(page), ratios, page.tags.valueof("ResolutionUnit", 2))


def check_samples(page: TiffPage) -> None:
    if page.sampleformat != 1 or np.max(page.bitspersample) > 16:
        raise RefusedImage(TOO_DEEP)
    if page.imagedepth > 1 or page.samplesperpixel > 5:
        raise RefusedImage("The TIFF holds a volume, or many channels, on one page. Export it as RGB.")
    if page.compression not in TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", f"number {page.compression}")
        raise RefusedImage(f"The TIFF's compression, {name}, is not read. Export it with LZW or JPEG.")


def planes_of(pages: Sequence[TiffPage]) -> list[Plane]:
    """Pages of one size, with those that the file declares to be one plane's colours put together."""
    if all(page.samplesperpixel == 1 for page in pages):
        count, stride, names = _channels(pages[0].parent)
        order = _order_of(names, count)
        if order and stride > 0 and len(pages) % (count * stride) == 0:
            places = np.arange(len(pages)).reshape(-1, count, stride).swapaxes(1, 2).reshape(-1, count)
            return [tuple(pages[plane[channel]] for channel in order) for plane in places]
    return [(page,) for page in pages]


def _channels(file: TiffFile) -> tuple[int, int, list[str]]:
    """How many there are, how many pages apart they lie, and their names."""
    text = file.pages.first.description
    sizes: dict[str, Any] = {}  # by axis, the fastest first
    names: list[str] = []
    try:
        if images := ome_elements(text, "Pixels"):
            sizes = {axis: images[0].get(f"Size{axis}", 1) for axis in images[0]["DimensionOrder"][2:]}
            names = [_ome_colour(channel) for channel in ome_elements(text, "Channel")]
        elif about := file.imagej_metadata:
            sizes = {"C": about.get("channels", 1)}
            names = [_colour_of(table[:, -1]) for table in about.get("LUTs", ())]
        elif axes := re.search(r'"shape": \[([\d, ]+)\].*"axes": "(\w+)YX"', text[:1000]):
            sizes = dict(reversed(list(zip(axes[2], axes[1].split(","), strict=False))))
        faster = list(sizes)[: list(sizes).index("C")]
        return int(sizes["C"]), math.prod(int(sizes[axis]) for axis in faster), names
    except (LookupError, ValueError, TypeError, struct.error):  # It declares no channels that make sense.
        return 1, 1, []


def _ome_colour(channel: dict[str, str]) -> str:
    words = re.findall("[a-z]+", channel.get("Name", "").casefold())
    named = [colour for colour in COLOURS if colour in words or words == [colour[0]]]
    return named[0] if named else _colour_of(list((int(channel.get("Color", -1)) % 2**32).to_bytes(4)[:3]))


def _colour_of(tint: Sequence[int]) -> str:
    return COLOURS[int(np.argmax(tint))] if np.count_nonzero(tint) == 1 else ""


def _order_of(names: list[str], count: int) -> list[int]:
    if set(COLOURS) <= set(names[:count]):
        return [names.index(colour) for colour in COLOURS]
    return [0, 1, 2] if count == 3 else []
