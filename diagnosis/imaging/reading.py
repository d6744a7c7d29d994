"""From a file's bytes to upright sRGB pixels. A file is judged by its content, never by its name."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO

import cv2
import imagecodecs
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps

from diagnosis.imaging import refusals, tiff
from diagnosis.imaging.colour import from_samples, to_srgb
from diagnosis.imaging.planes import SMALLEST_VIEW, Decoded, best_of
from diagnosis.imaging.refusals import DECODER_ERRORS, MAX_BYTES, RefusedImage
from diagnosis.imaging.scale import scale_in_file
from diagnosis.imaging.tiff_pages import TIFF_STARTS, largest_of, open_tiff, pages_of, size_of
from diagnosis.results import Pixels

FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "HEIF", "JPEG2000")  # Pillow's share; tifffile reads TIFF
HEADER_ERRORS = (*DECODER_ERRORS, Image.DecompressionBombError, Warning)

pillow_heif.register_heif_opener()


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    microns_per_pixel: float | None = None
    note: str | None = None


def read_image(data: bytes, *, accepted: bool = False) -> Picture:
    """A file that a lab has `accepted` before opens whatever else it holds."""
    decoded = _open(data) if accepted else decode(data)
    return Picture(np.array(decoded.image), decoded.microns_per_pixel, decoded.note)


def count_pixels(file: IO[bytes]) -> int:
    """Those of the largest plane, from the headers alone. It is 0 for a file that `decode` will refuse."""
    file.seek(0)
    is_tiff = file.read(4) in TIFF_STARTS
    file.seek(0)
    with suppress(*HEADER_ERRORS):
        if is_tiff:
            with open_tiff(file) as opened:
                size = size_of(largest_of(pages_of(opened))[0])
            refusals.check_sizes([size])
            return math.prod(size)
        with Image.open(file, formats=FORMATS) as image:
            return max(map(math.prod, _page_sizes(image)))
    return 0


def orientation_of(data: bytes) -> int:
    """EXIF's number for how the stored pixels are turned. It is 1 for a file that `decode` will refuse."""
    with suppress(*HEADER_ERRORS):
        if data.startswith(TIFF_STARTS):
            with open_tiff(io.BytesIO(data)) as opened:
                return tiff.orientation_of(largest_of(pages_of(opened))[0])
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def decode(data: bytes) -> Decoded:
    if (decoded := _open(data)).several_views:
        raise RefusedImage(refusals.SEVERAL_VIEWS)
    return decoded


def _open(data: bytes) -> Decoded:
    if not data:
        raise RefusedImage("The file is empty.")
    if len(data) > MAX_BYTES:
        raise RefusedImage(f"The file is over the limit of {MAX_BYTES // 10**6} MB.")
    try:
        if data.startswith(TIFF_STARTS):
            return tiff.decode_tiff(data)
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            return _read(image, data)
    except RefusedImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise RefusedImage(refusals.TOO_MANY_PIXELS) from error
    except ImageCms.PyCMSError as error:
        raise RefusedImage("The image's colour profile is damaged. Export it again as sRGB.") from error
    except (*DECODER_ERRORS, cv2.error, UserWarning) as error:
        raise RefusedImage(_cause(data, error)) from error


def _cause(data: bytes, error: Exception) -> str:
    if other := refusals.other_format(data[:200]):
        return refusals.NOT_AN_IMAGE + other
    if data.startswith(TIFF_STARTS):
        if isinstance(error, NotImplementedError):
            return "The TIFF's pixels are laid out in a way that is not read. Export it as plain RGB."
        return refusals.DAMAGED_TIFF
    if str(error).startswith("Unsupported BMP"):
        return "The BMP has a pixel layout or a compression that is not read. Export it as PNG."
    if (bits := _jpeg_precision(data)) > 8:
        return f"The file is a {bits}-bit JPEG, which is not read. Export it as TIFF or PNG."
    tests = (Image.OPEN[name][1] for name in FORMATS if name in Image.OPEN)
    return refusals.DAMAGED if any(test(data[:16]) for test in tests if test) else refusals.NOT_AN_IMAGE


def _jpeg_precision(data: bytes) -> int:
    at = 2 if data.startswith(b"\xff\xd8") else len(data)
    while at + 4 < len(data) and data[at] == 0xFF:
        if data[at + 1] in (0xC0, 0xC1, 0xC2, 0xC3):  # the start of the frame
            return data[at + 4] if data[at + 4] <= 16 else 0
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return 0


def _read(image: Image.Image, data: bytes) -> Decoded:
    sizes = _page_sizes(image)
    pages = [page for page, size in enumerate(sizes) if size == max(sizes, key=math.prod)]

    def decode_page(page: int) -> Decoded:
        image.seek(page)
        picture = _decode(image, data)
        # Turning to another page overwrites this one.
        return replace(picture, image=picture.image.copy()) if len(sizes) > 1 else picture

    views = [page for page, size in enumerate(sizes) if page not in pages and min(size) >= SMALLEST_VIEW]
    best = best_of(map(decode_page, pages), len(pages), pages[0], len(sizes), map(decode_page, views))
    image.seek(pages[0])
    return replace(best, microns_per_pixel=scale_in_file(image))


def _page_sizes(image: Image.Image) -> list[tuple[int, int]]:
    """Check every limit from the headers, before anything is decoded."""
    # A phone's JPEG may carry a preview or a gain map, which are not further views of the specimen.
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if count > 1 and image.format in ("PNG", "WEBP"):
        raise RefusedImage("The file is an animation. Export one frame of it.")
    sizes = []
    for page in range(min(count, refusals.MAX_PLANES + 1)):
        image.seek(page)
        sizes.append(image.size)
    refusals.check_sizes(sizes)
    return sizes


def _decode(image: Image.Image, data: bytes) -> Decoded:
    if image.mode in ("F", "I"):
        raise RefusedImage(refusals.TOO_DEEP)
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    flat, note = _from_all_bits(image, data) or (image, None)
    if orientation != 1:
        flat.getexif()[ExifTags.Base.Orientation] = orientation
        flat = ImageOps.exif_transpose(flat)
    flat.load()
    return Decoded(to_srgb(flat, image.info.get("icc_profile")), note=note)


def _from_all_bits(image: Image.Image, data: bytes) -> tuple[Image.Image, str | None] | None:
    """Pillow keeps only the high byte of 16-bit colour, which leaves a 12-bit camera's image black."""
    if image.format == "PNG" and data[24] == 16:  # the bit depth's place in the header
        image.load()  # refuses a file that is cut short
        samples = np.atleast_3d(imagecodecs.png_decode(data))
    elif image.format == "JPEG2000":
        samples = np.atleast_3d(imagecodecs.jpeg2k_decode(data))
    else:
        return None
    if samples.dtype not in (np.uint8, np.uint16):
        raise RefusedImage(refusals.TOO_DEEP)
    return from_samples(samples, 8 * samples.itemsize, "A" in image.mode)
