"""A tiled TIFF through tifffile, for speed and for what OpenSlide misses: SubIFDs, planes and channels."""

import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from diagnosis.imaging import tiff_pages
from diagnosis.imaging.colour import sensor_depth, to_8_bits
from diagnosis.imaging.refusals import DECODER_ERRORS, RefusedImage
from diagnosis.imaging.scale import ome_elements
from diagnosis.imaging.tiff import GIVE_RGB
from diagnosis.imaging.tiff_pages import Plane, size_of
from diagnosis.results import Array, Pixels
from diagnosis.slides.pyramid import CUT_SHORT, DamagedSlide, Grid, TiledPyramid, check_jpeg, reduction

NOT_THE_SPECIMEN = re.compile(r"\b(label|macro|overview)\b", re.IGNORECASE)
SAMPLED_TILES = 32

Tiles = Callable[[int], Array | None]


class TiffSlide(NamedTuple):
    pyramid: TiledPyramid
    is_plain: bool  # Each level is one page of 8-bit RGB.
    is_jpeg: bool  # And has three samples, so that no reader sees any transparency in it.
    scans: int


def read_tiff(path: Path) -> TiffSlide:
    try:
        with tiff_pages.open_tiff(path) as file:
            return _read(path, tiff_pages.pages_of(file))
    except RefusedImage:
        raise
    except DECODER_ERRORS as error:
        raise DamagedSlide(CUT_SHORT) from error


def _read(path: Path, pages: list[TiffPage]) -> TiffSlide:
    text = pages[0].description
    names = [image.get("Name", "") for image in ome_elements(text, "Image")]
    if len(names) == len(pages):
        pages = [page for page, name in zip(pages, names, strict=True) if not _is_photo(page, name)]
    tiled = [page for page in pages if page.is_tiled and not _is_photo(page, page.description[:100])]
    full = tiff_pages.largest_of(tiled)
    first = full[0]
    levels = _levels(full, tiled)
    planes = [plane for level in levels for plane in tiff_pages.planes_of(level)]
    sources = [_tiles_of(path, plane) for plane in planes]
    depth = _depth(planes[-1][0], sources[-1])
    grids = [
        Grid(size_of(plane[0]), _tile_size(plane[0]), partial(_as_rgb, tiles, depth))
        for plane, tiles in zip(planes, sources, strict=True)
    ]
    pyramid = TiledPyramid(grids, tiff_pages.scale_of(first), first.iccprofile)
    is_plain = len(full) == 1 and first.bitspersample == 8 and first.samplesperpixel >= 3
    is_jpeg = first.compression == COMPRESSION.JPEG and first.samplesperpixel == 3
    return TiffSlide(pyramid, is_plain, is_jpeg, _count_scans(text, levels))


def _is_photo(page: TiffPage, name: str) -> bool:
    """A label may have the very shape of a level. Its picture must never be served."""
    return page.index > 0 and not name.startswith("<") and bool(NOT_THE_SPECIMEN.search(name.split("|")[0]))


def _levels(full: list[TiffPage], tiled: list[TiffPage]) -> list[list[TiffPage]]:
    """The pages of each size, from the largest down."""
    reduced = [one for page in full for one in tiff_pages.reduced_pages(page)]
    trusts_shape = bool(reduced) or full[0].parent.pages.first.description.startswith("Aperio")
    by_size = {size_of(full[0]): full}
    for page in reduced or [page for page in tiled if size_of(page) != size_of(full[0])]:
        step = reduction(size_of(full[0]), size_of(page))
        # A level that is not flagged as one must be a whole number of times smaller.
        if step and step > 1 and (trusts_shape or page.is_reduced or step == round(step)):
            by_size.setdefault(size_of(page), []).append(page)
    return [by_size[size] for size in sorted(by_size, reverse=True)]


def _count_scans(text: str, levels: list[list[TiffPage]]) -> int:
    """One OME-TIFF can hold several scanned areas, all at one scale."""
    images = ome_elements(text, "Pixels")
    sizes = [tuple(map(str, size_of(level[0]))) for level in levels[: 1 if levels[0][0].subifds else None]]
    stated = [((image.get("SizeX"), image.get("SizeY")), image.get("PhysicalSizeX")) for image in images]
    scales = [scale for size, scale in stated if size == sizes[0]]
    others = [scale for size, scale in stated if size not in sizes]  # Older writers list each level too.
    return max(1, len(scales) + sum(scale in scales for scale in others if scale))


def _tile_size(page: TiffPage) -> tuple[int, int]:
    """Small levels are often in strips, which are tiles as wide as the level."""
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, min(page.rowsperstrip, page.imagelength)


def _tiles_of(path: Path, plane: Plane) -> Tiles:
    parts = []
    for page in plane:
        tiff_pages.check_samples(page)
        is_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in GIVE_RGB
        if not is_rgb and page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK):
            name = getattr(page.photometric, "name", f"number {page.photometric}")
            raise RefusedImage(f"The slide's colour model, {name}, is not read. Export it as RGB.")
        if len(page.dataoffsets) < (count := math.prod(page.chunked)):
            raise DamagedSlide(CUT_SHORT)
        # Colours that are stored apart have a run of tiles each.
        runs = page.shaped[0]
        parts += [_run_of(path, page, run * count // runs) for run in range(min(runs, 3))]

    def tile(number: int) -> Array | None:
        found = [samples for part in parts if (samples := part(number)) is not None]
        if len(found) < len(parts):
            return None
        return found[0] if len(found) == 1 else np.dstack(found)

    return tile


def _run_of(path: Path, page: TiffPage, first: int) -> Tiles:
    decode = partial(page.decode, jpegtables=page.jpegtables)

    def tile(number: int) -> Array | None:
        start, length = page.dataoffsets[first + number], page.databytecounts[first + number]
        if not (start and length):
            return None
        with path.open("rb") as file:
            file.seek(start)
            check_jpeg(data := file.read(length))
        samples = np.asarray(decode(data, first + number)[0])[0]
        # Aperio's JPEG 2000 is YCbCr, which the decoder notices only if the colours are subsampled.
        if page.compression == COMPRESSION.APERIO_JP2000_YCBC and data[46] == 1:
            return cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
        return samples

    return tile


def _depth(smallest: TiffPage, tiles: Tiles) -> int:
    bits = int(np.max(smallest.bitspersample))
    if bits <= 8:
        return bits
    count = math.prod(smallest.chunked) // smallest.shaped[0]
    some = (tiles(number) for number in range(0, count, max(1, count // SAMPLED_TILES)))
    return max((sensor_depth(tile[..., :3]) for tile in some if tile is not None), default=bits)


def _as_rgb(tiles: Tiles, depth: int, number: int) -> Pixels | None:
    if (samples := tiles(number)) is None:
        return None
    return to_8_bits(samples[..., :3] if samples.shape[2] >= 3 else samples[..., [0, 0, 0]], depth)
