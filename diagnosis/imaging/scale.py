"""The physical scale that microscope software writes into an image file."""

import math
import re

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
    for source in (_from_ome, _from_resolution_tags, _from_density):
        try:
            size = source(image)
        except (ValueError, TypeError, KeyError, ZeroDivisionError):
            continue  # a garbled calibration is no calibration; the scale will be estimated
        if size is None or not math.isclose(*size, rel_tol=0.02):
            continue
        if MIN_MICRONS_PER_PIXEL <= size[0] <= MAX_MICRONS_PER_PIXEL:
            return round(size[0], 5)
    return None


def _description(image: Image.Image) -> str:
    # Pillow reads TIFF text as Latin-1, while OME writes UTF-8.
    return (
        str(image.getexif().get(ExifTags.Base.ImageDescription, ""))
        .encode("latin-1")
        .decode(errors="replace")
    )


def _from_ome(image: Image.Image) -> PixelSize | None:
    pixels = re.search(r"<(?:\w+:)?Pixels\s([^<>]{1,2000})>", _description(image))
    if not pixels:
        return None
    found = dict(re.findall(r"""(\w+)=["']([^"']*)""", pixels[1]))
    across, down = (
        float(found[f"PhysicalSize{axis}"]) * MICRONS_IN[found.get(f"PhysicalSize{axis}Unit", "µm")]
        for axis in "XY"
    )
    return across, down


def _from_resolution_tags(image: Image.Image) -> PixelSize | None:
    tags = image.getexif()
    imagej = re.search(r"^unit=(\S+)", _description(image), re.MULTILINE)
    unit = MICRONS_IN[imagej[1] if imagej else RESOLUTION_UNITS[tags.get(ExifTags.Base.ResolutionUnit, 2)]]
    return unit / float(tags[ExifTags.Base.XResolution]), unit / float(tags[ExifTags.Base.YResolution])


def _from_density(image: Image.Image) -> PixelSize | None:
    if FULL_JPEG_DENSITY in image.info.get("jfif_density", ()):
        return None
    across, down = image.info["dpi"]
    return MICRONS_IN["inch"] / float(across), MICRONS_IN["inch"] / float(down)
