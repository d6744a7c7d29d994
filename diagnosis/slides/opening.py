"""Which reader opens a slide. OpenSlide does, unless it is slower or would miss a level, plane or colour."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from diagnosis.imaging.refusals import TOO_MANY_PLANES, RefusedImage
from diagnosis.slides.files import dicom, format_of, why_no_slide
from diagnosis.slides.pyramid import DamagedSlide, Pyramid
from diagnosis.slides.tiff import read_tiff
from diagnosis.slides.vendors import VendorPyramid


class Opened(NamedTuple):
    pyramid: Pyramid
    scans: int = 1  # The pyramid is the largest of this many scanned areas.
    links: TemporaryDirectory | None = None  # It must last as long as the pyramid does.


def open_slide(files: list[Path]) -> Opened:
    found = format_of(files[0])
    if found is None:
        raise RefusedImage(why_no_slide(files[0]))
    if found == "dicom":
        return _dicom(files)
    return _tiff(files[0]) if found in ("generic-tiff", "aperio") else Opened(VendorPyramid(files[0]))


def _dicom(files: list[Path]) -> Opened:
    series = dicom().Series(files)
    if series.is_stack:
        return Opened(series.pyramid(), series.scans)
    # OpenSlide would add the levels of any file beside these that claims the same series.
    links = TemporaryDirectory(prefix="cytodesk-slide-")
    for number, path in enumerate(files):
        Path(links.name, f"{number}.dcm").symlink_to(path.resolve())
    try:
        return Opened(VendorPyramid(Path(links.name, "0.dcm")), series.scans, links)
    except DamagedSlide:
        links.cleanup()
    return Opened(series.pyramid(), series.scans)


def _tiff(path: Path) -> Opened:
    try:
        own = read_tiff(path)
    except RefusedImage as refusal:
        # OpenSlide reads more colour models, and the sound part of a damaged file.
        if str(refusal) != TOO_MANY_PLANES:
            with suppress(DamagedSlide):
                return Opened(VendorPyramid(path))
        raise
    if own.is_plain:
        with suppress(DamagedSlide):
            vendor = VendorPyramid(path)
            scale = own.pyramid.microns_per_pixel or vendor.microns_per_pixel
            vendor.microns_per_pixel = own.pyramid.microns_per_pixel = scale
            # With the same levels, tifffile reads JPEG tiles twice as fast.
            if len(vendor.downsamples) >= len(own.pyramid.downsamples) + own.is_jpeg:
                return Opened(vendor, own.scans)
    return Opened(own.pyramid, own.scans)
