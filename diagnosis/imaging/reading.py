"""From a file's bytes to upright sRGB pixels. A file is judged by its content, never by its name."""

import io
import struct
from dataclasses import dataclass
from typing import IO

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, TiffImagePlugin

from diagnosis.imaging.scale import scale_in_file
from diagnosis.results import Pixels

MAX_BYTES = 100_000_000
MAX_PIXELS = 65_000_000
MAX_SIDE = 20_000
MAX_PLANES = 64
MAX_PIXELS_IN_ALL_PLANES = 400_000_000

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "HEIF")
SENSOR_DEPTHS = (8, 10, 12, 14, 16)
DAMAGED = "The file is cut short or damaged. Copy or export it again."
TOO_MANY_PIXELS = (
    f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels or {MAX_SIDE:,} pixels a side."
)

# Decoders report a broken file in all of these ways.
DECODER_ERRORS = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    LookupError,
    TypeError,
    RuntimeError,
    struct.error,
)

pillow_heif.register_heif_opener()


class RefusedImage(ValueError):
    """The file cannot be used. The message is a sentence for the person who sent it."""


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    microns_per_pixel: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Decoded:
    """A picture as Pillow holds it. Making an array of it takes twice the memory again."""

    image: Image.Image
    microns_per_pixel: float | None = None
    note: str | None = None


def read_image(data: bytes) -> Picture:
    decoded = decode(data)
    return Picture(np.array(decoded.image), decoded.microns_per_pixel, decoded.note)


def count_pixels(file: IO[bytes]) -> int:
    """Those of the largest plane, from the headers alone. It is 0 for a file that `decode` will refuse."""
    try:
        with Image.open(file, formats=FORMATS) as image:
            return max(width * height for width, height in _page_sizes(image).values())
    except (*DECODER_ERRORS, OverflowError, Image.DecompressionBombError, Warning):
        return 0


def decode(data: bytes) -> Decoded:
    if not data:
        raise RefusedImage("The file is empty.")
    if len(data) > MAX_BYTES:
        raise RefusedImage(f"The file is over the limit of {MAX_BYTES // 10**6} MB.")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            return _read(image, data)
    except RefusedImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise RefusedImage(TOO_MANY_PIXELS) from error
    except ImageCms.PyCMSError as error:
        raise RefusedImage("The image's colour profile is damaged. Export it again as sRGB.") from error
    except (*DECODER_ERRORS, OverflowError, cv2.error, UserWarning) as error:
        if isinstance(error, Image.UnidentifiedImageError) and data[:4] in TiffImagePlugin.PREFIXES:
            raise RefusedImage(
                "The TIFF or slide is cut short or damaged: copy it again. "
                "If it is of a rare kind, such as 32-bit, export it as plain RGB."
            ) from error
        if _starts_like_an_image(data):
            raise RefusedImage(DAMAGED) from error
        raise RefusedImage(
            "The file is not a JPEG, PNG, BMP, TIFF, WebP or HEIC image, nor a slide of a known format."
        ) from error


def _starts_like_an_image(data: bytes) -> bool:
    tests = (Image.OPEN[name][1] for name in FORMATS if name in Image.OPEN)
    return any(test(data[:16]) for test in tests if test)


def _read(image: Image.Image, data: bytes) -> Decoded:
    tags = image.tag_v2 if isinstance(image, TiffImagePlugin.TiffImageFile) else None
    if tags and str(tags.get(TiffImagePlugin.IMAGEDESCRIPTION)).startswith("Aperio"):
        raise RefusedImage("The file is a whole-slide scan, or what is left of one, and not a field.")
    sizes = _page_sizes(image)
    largest = max(sizes.values(), key=lambda size: size[0] * size[1])
    planes = [page for page, size in sizes.items() if size == largest]

    best: tuple[float, int, Decoded] | None = None
    for page in planes:
        image.seek(page)
        picture = _decode(image, data)
        if len(sizes) > 1:  # Turning to another page overwrites this one.
            picture = Decoded(picture.image.copy(), note=picture.note)
        sharpness = _sharpness(np.asarray(picture.image)) if len(planes) > 1 else 0.0
        if best is None or sharpness > best[0]:
            best = (sharpness, page, picture)
    assert best is not None
    _, page, picture = best

    notes = [picture.note]
    if len(planes) > 1:
        notes.append(f"The file has {len(sizes)} planes. Only plane {page + 1}, the sharpest, was used.")
    elif len(sizes) > 1:
        notes.append(f"The file has {len(sizes)} pages. Only page {page + 1}, the largest, was used.")
    image.seek(planes[0])  # a stack's calibration is written on its first plane
    return Decoded(picture.image, scale_in_file(image), " ".join(filter(None, notes)) or None)


def _page_sizes(image: Image.Image) -> dict[int, tuple[int, int]]:
    """Check every limit from the headers, before anything is decoded."""
    # A phone's JPEG may carry a preview or a gain map, which are not further views of the specimen.
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if count > MAX_PLANES:
        raise RefusedImage(f"The file has more than {MAX_PLANES} planes. Export the one in focus.")
    if count > 1 and image.format in ("PNG", "WEBP"):
        raise RefusedImage("The file is an animation. Export one frame of it.")
    sizes = {}
    for page in range(count):
        image.seek(page)
        if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
            raise RefusedImage(TOO_MANY_PIXELS)
        sizes[page] = image.size
    if sum(width * height for width, height in sizes.values()) > MAX_PIXELS_IN_ALL_PLANES:
        raise RefusedImage(
            f"The file's planes are over the limit of {MAX_PIXELS_IN_ALL_PLANES // 10**6} megapixels in all. "
            "Export the one in focus."
        )
    return sizes


def _decode(image: Image.Image, data: bytes) -> Decoded:
    if image.mode in ("F", "I"):
        raise RefusedImage("The image has 32-bit or signed samples. Export it with 8 or 16 bits a channel.")
    if _has_16_bits(image, data):
        flat, note = _from_16_bits(image, data)
    else:
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
        flat, note = ImageOps.exif_transpose(image) if turned else image, None
    flat.load()
    return Decoded(_to_srgb(flat, image.info.get("icc_profile")), note=note)


def _has_16_bits(image: Image.Image, data: bytes) -> bool:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.mode != "CMYK" and max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) > 8
    return image.format == "PNG" and data[24] == 16  # the bit depth's place in the header


def _from_16_bits(image: Image.Image, data: bytes) -> tuple[Image.Image, str | None]:
    """Pillow keeps only the high byte of 16-bit colour, which leaves a 12-bit camera's image black."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.format == "PNG":
        image.load()  # refuses a file that is cut short
        samples = np.atleast_3d(imagecodecs.png_decode(data))
    else:
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            page = file.pages[image.tell()]
            samples = np.atleast_3d(page.asarray())
            if page.axes.startswith("S"):  # stored one colour after another
                samples = np.moveaxis(samples, 0, 2)
    colour = samples[..., :3] if samples.shape[2] >= 3 else samples[..., :1]
    depth = next(bits for bits in SENSOR_DEPTHS if colour.max() < 2**bits)
    flat = Image.fromarray(cv2.convertScaleAbs(colour, alpha=255 / (2**depth - 1)))
    if "A" in image.mode:
        opacity = samples[..., -1]
        flat.putalpha(Image.fromarray(cv2.convertScaleAbs(opacity, alpha=255 / max(int(opacity.max()), 1))))
    flat.getexif()[ExifTags.Base.Orientation] = orientation
    note = f"The 16-bit file holds {depth}-bit values, and was read so." if depth < 16 else None
    return ImageOps.exif_transpose(flat), note


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    opacity = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if opacity is not None:
        image = image.convert("RGBA")
    if image.mode not in ("CMYK", "RGB"):
        image = image.convert("RGB")
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        except OSError as error:
            raise ImageCms.PyCMSError(error) from error
        # Editors leave the old profile behind when they change the mode; it then describes nothing.
        if source.profile.xcolor_space.strip() == image.mode:
            converted = ImageCms.profileToProfile(
                image, source, ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            assert converted is not None
            image = converted
    if image.mode != "RGB":
        image = image.convert("RGB")
    if opacity is not None:  # where there is nothing, there is bare glass
        image = Image.composite(image, Image.new("RGB", image.size, "white"), opacity)
    return image


def _sharpness(pixels: Pixels) -> float:
    # Smoothed first, so that a noisy plane does not pass for a sharp one.
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    return float(cv2.Laplacian(grey, cv2.CV_32F).var())
