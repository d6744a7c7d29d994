"""The scanners' own formats, through OpenSlide. It reads one focal plane."""

from collections.abc import Sequence
from pathlib import Path

from openslide import OpenSlide, OpenSlideError
from PIL import Image, ImageCms

from diagnosis.imaging.scale import first_plausible
from diagnosis.slides.pyramid import CUT_SHORT, DAMAGED_PART, DamagedSlide, Pair


class VendorPyramid:
    planes = 1

    def __init__(self, path: Path) -> None:
        self._path = path
        self._slide = self._open()
        stated = dict(self._slide.properties)
        scanned = zip(("x", "y", "width", "height"), (0, 0, *self._slide.dimensions), strict=True)
        left, top, width, height = (int(stated.get(f"openslide.bounds-{key}", all_)) for key, all_ in scanned)
        self.bounds = (left, top, width, height)
        self.downsamples: Sequence[float] = self._slide.level_downsamples
        self.microns_per_pixel = first_plausible(
            lambda: (float(stated["openslide.mpp-x"]), float(stated["openslide.mpp-y"]))
        )

    def profile(self) -> ImageCms.ImageCmsProfile | None:
        return self._slide.color_profile

    def read(self, corner: Pair, level: int, size: Pair) -> Image.Image:
        try:
            return self._slide.read_region(corner, level, size)
        except OpenSlideError:
            # After one bad tile a handle refuses everything, to every thread that shares it.
            fresh = self._open()
        try:
            layer = fresh.read_region(corner, level, size)
        except OpenSlideError as error:
            self._slide = self._open()
            raise DamagedSlide(DAMAGED_PART) from error
        self._slide = fresh
        return layer

    def _open(self) -> OpenSlide:
        try:
            return OpenSlide(self._path)
        except OpenSlideError as error:
            # OpenSlide's own words may quote a file's name, which may be a patient's.
            if "nsupported transfer syntax" in str(error) or "nsupported TIFF compression" in str(error):
                raise DamagedSlide(
                    "The slide's compression cannot be read. Export it as JPEG, JPEG 2000 or uncompressed."
                ) from None
            if "upported" in str(error):
                raise DamagedSlide(
                    "The slide is of a variant of its maker's format that is not read. "
                    "Export it as SVS, OME-TIFF or DICOM."
                ) from None
            raise DamagedSlide(CUT_SHORT) from None
