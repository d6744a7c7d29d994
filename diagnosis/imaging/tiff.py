"""A field in a TIFF. tifffile reads more byte orders, compressions and depths than Pillow does."""

import io
import math
from dataclasses import replace

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from diagnosis.imaging import tiff_pages
from diagnosis.imaging.colour import from_samples, to_8_bits, to_srgb
from diagnosis.imaging.planes import SMALLEST_VIEW, Decoded, best_of
from diagnosis.imaging.refusals import DAMAGED_TIFF, RefusedImage, check_sizes
from diagnosis.imaging.tiff_pages import Plane, size_of
from diagnosis.results import Array

# These decoders give RGB, whatever colours were compressed.
GIVE_RGB = (
    COMPRESSION.JPEG,
    COMPRESSION.ALT_JPEG,
    COMPRESSION.JPEG_LOSSY,
    COMPRESSION.WEBP,
    COMPRESSION.JPEGXL,
)
BYTE_CODECS = (COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PACKBITS)
OTHER_MODES: dict[int, str] = {
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
}
LEAST_TINT = 0.03  # as a share of the glass's brightness


def decode_tiff(data: bytes) -> Decoded:
    with tiff_pages.open_tiff(io.BytesIO(data)) as file:
        if file.pages and file.pages.first.description.startswith("Aperio"):
            raise RefusedImage(
                "The file is a whole-slide scan, and not a field. "
                "If it was sent as a slide, it is cut short: copy it again."
            )
        pages = tiff_pages.pages_of(file)
        largest = tiff_pages.largest_of(pages)
        planes, first = tiff_pages.planes_of(largest), largest[0]
        others = [page for page in pages if size_of(page) != size_of(first)]
        check_sizes([size_of(page) for page in (*(plane[0] for plane in planes), *others)])
        for page in largest:
            _check(page)
        if guessed := len(planes) == len(largest) == 3 and _are_colours(largest):
            planes = [tuple(largest)]
        # A stack's profile, like its calibration, is written on its first page.
        decoded = (_decode(plane, first.iccprofile, data) for plane in planes)
        views = [page for page in others if min(size_of(page)) >= SMALLEST_VIEW and not page.is_reduced]
        smaller = (_decode((page,), None, data) for page in views)
        best = best_of(decoded, len(planes), pages.index(first), len(pages) if others else 1, smaller)
        if guessed:
            best = best.noting("The file's three pages were taken for red, green and blue, in that order.")
        if "DNGVersion" in first.tags:
            best = best.noting("The file is a camera's raw file. Only the preview in it was used.")
        return replace(best, microns_per_pixel=tiff_pages.scale_of(first))


def orientation_of(page: TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _check(page: TiffPage) -> None:
    if not _needs_libtiff(page):
        tiff_pages.check_samples(page)
    if page.is_tiled:  # A tile is decoded whole, even where it reaches beyond the image.
        check_sizes([(page.tilewidth, page.tilelength)])
    if len(page.dataoffsets) < math.prod(page.chunked):
        raise RefusedImage(DAMAGED_TIFF)


def _needs_libtiff(page: TiffPage) -> bool:
    """Older cameras' layouts. tifffile neither expands subsampled colours nor applies their tags."""
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and not page.parent.is_bigtiff
    return page.compression == COMPRESSION.OJPEG or (is_ycbcr and page.compression in BYTE_CODECS)


def _samples(page: TiffPage) -> Array:
    """By row, column and channel, however they are stored."""
    stored = page.asarray(squeeze=False, maxworkers=1)
    return np.moveaxis(stored[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)


def _are_colours(pages: list[TiffPage]) -> bool:
    """Three grey pages that nothing explains. Seen from afar, focal planes are alike and other fields are
    unrelated, whereas colours show the same cells in different strengths."""
    if any(page.samplesperpixel > 1 or page.photometric != PHOTOMETRIC.MINISBLACK for page in pages):
        return False
    small = (
        cv2.resize(_samples(p).astype(np.float32), (48, 48), interpolation=cv2.INTER_AREA) for p in pages
    )
    coarse = [cv2.GaussianBlur(one, (0, 0), 2).ravel() for one in small]
    if not all(np.ptp(one) for one in coarse):
        return False
    tints = np.ptp([one / one.max() for one in coarse], axis=0)
    return bool(np.percentile(tints, 98) > LEAST_TINT and np.corrcoef(coarse).min() > 0.5)


def _decode(plane: Plane, profile: bytes | None, data: bytes) -> Decoded:
    page = plane[0]
    if _needs_libtiff(page):
        with Image.open(io.BytesIO(data), formats=["TIFF"]) as image:
            image.seek(page.index)
            return Decoded(to_srgb(ImageOps.exif_transpose(image), profile))
    flat, note = _to_image(page, np.dstack(list(map(_samples, plane))) if plane[1:] else _samples(page))
    flat.getexif()[ExifTags.Base.Orientation] = orientation_of(page)
    ImageOps.exif_transpose(flat, in_place=True)
    return Decoded(to_srgb(flat, page.iccprofile or profile), note=note)


def _to_image(page: TiffPage, samples: Array) -> tuple[Image.Image, str | None]:
    model, bits = page.photometric, int(np.max(page.bitspersample))
    if model == PHOTOMETRIC.YCBCR and page.compression in GIVE_RGB:
        model = PHOTOMETRIC.RGB
    if model == PHOTOMETRIC.PALETTE and page.colormap is not None:
        table = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return Image.fromarray(table[samples[..., 0].astype(np.uint16)]), None
    if mode := OTHER_MODES.get(model):
        channels = to_8_bits(samples[..., : Image.getmodebands(mode)], bits)
        return Image.frombytes(mode, size_of(page), channels.tobytes()), None
    if model not in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        name = getattr(model, "name", f"number {model}")
        raise RefusedImage(f"The TIFF's colour model, {name}, is not read. Export it as RGB.")
    if model == PHOTOMETRIC.MINISWHITE:
        samples = ~samples if samples.dtype == bool else 2**bits - 1 - samples
    # Some writers leave a fourth sample unexplained, and mean alpha.
    extra = (*page.extrasamples, EXTRASAMPLE.UNASSALPHA)[0] if samples.shape[2] in (2, 4) else None
    image, note = from_samples(samples, bits, extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA))
    if extra == EXTRASAMPLE.ASSOCALPHA and image.mode == "RGBA" and image.getchannel("A").getbbox():
        image = Image.frombytes("RGBa", image.size, image.tobytes())
    return image, note
