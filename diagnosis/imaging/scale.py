"""The physical scale that microscope software writes into an image file."""

import html
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from PIL import ExifTags, Image

from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL

MICRONS_IN = {
    "nm": 0.001,
    "um": 1,
    "µm": 1,
    "μm": 1,
    "\\u00B5m": 1,  # ImageJ writes the escape itself
    "micron": 1,
    "microns": 1,
    "mm": 1_000,
    "cm": 10_000,
    "inch": 25_400,
    "m": 1_000_000,
}
RESOLUTION_UNITS = {2: "inch", 3: "cm"}
FULL_JPEG_DENSITY = 65_535  # what is left when a larger number did not fit

PixelSize = tuple[float, float]


def scale_in_file(image: Image.Image) -> float | None:
    """Microns per pixel, or None. A screen's or printer's dpi is far coarser than any objective's."""
    tags = image.getexif()
    # Pillow reads the text as Latin-1, while OME writes UTF-8.
    text = str(tags.get(ExifTags.Base.ImageDescription, "")).encode("latin-1", "replace")
    ratios = [(tags.get(tag), 1) for tag in (ExifTags.Base.XResolution, ExifTags.Base.YResolution)]
    unit = tags.get(ExifTags.Base.ResolutionUnit, 2)
    in_tags = scale_in_tiff(text.decode(errors="replace"), image.size, ratios, unit)
    return in_tags or first_plausible(lambda: _from_density(image))


def scale_in_tiff(text: str, size: tuple[int, int], resolution: Sequence[Any], unit: int) -> float | None:
    """From the description of an image of this size, or else from its two ratios of pixels to the unit."""
    return first_plausible(
        lambda: _from_ome(text, size), lambda: _from_aperio(text), lambda: _from_tags(text, resolution, unit)
    )


def first_plausible(*sources: Callable[[], PixelSize | None]) -> float | None:
    for source in sources:
        try:
            size = source()
        except (ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError):
            continue  # a garbled calibration is no calibration; the scale will be estimated
        if size is None or not math.isclose(*size, rel_tol=0.02):
            continue
        if MIN_MICRONS_PER_PIXEL <= size[0] <= MAX_MICRONS_PER_PIXEL:
            return round(size[0], 5)
    return None


def ome_elements(text: str, name: str) -> list[dict[str, str]]:
    """The attributes of each such element. Cameras write OME text that an XML parser would refuse."""
    elements = re.findall(rf"<(?:\w+:)?{name}\s([^<>]{{1,2000}})>", text)
    pairs = (re.findall(r"""(\w+)=(["'])(.*?)\2""", element) for element in elements)
    return [{key: html.unescape(value) for key, _, value in element} for element in pairs]


def _from_ome(text: str, size: tuple[int, int]) -> PixelSize:
    """A file's overview or label is an image too, with a scale of its own."""
    images = ome_elements(text, "Pixels")
    found = next((one for one in images if one.get("SizeX") == str(size[0])), images[0])
    across, down = (
        float(found[f"PhysicalSize{axis}"]) * MICRONS_IN[found.get(f"PhysicalSize{axis}Unit", "µm")]
        for axis in "XY"
    )
    return across, down


def _from_aperio(text: str) -> PixelSize | None:
    stated = re.search(r"\|MPP = ([\d.]+)", text) if text.startswith("Aperio") else None
    return (float(stated[1]), float(stated[1])) if stated else None


def _from_tags(text: str, resolution: Sequence[Any], unit: int) -> PixelSize:
    imagej = re.search(r"^unit=(\S+)", text, re.MULTILINE)
    microns = MICRONS_IN[imagej[1] if imagej else RESOLUTION_UNITS[unit]]
    across, down = (microns * float(units) / float(pixels) for pixels, units in resolution)
    return across, down


def _from_density(image: Image.Image) -> PixelSize | None:
    if FULL_JPEG_DENSITY in image.info.get("jfif_density", ()):
        return None
    across, down = image.info["dpi"]
    return MICRONS_IN["inch"] / float(across), MICRONS_IN["inch"] / float(down)
