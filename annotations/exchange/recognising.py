"""Finding an imported picture in the lab by its pixels, wherever its image has been filed since.

A picture may be a whole image, a part of a whole slide or a cell's crop. Each of the lab's images is cut
as an export cuts it, and the pieces are looked up by their hashes.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from annotations.analysis.parts import parts_of
from annotations.exchange.exporting import crop_around
from annotations.exchange.material import marking_of, within
from annotations.models import Cell, Image, SnapshotCell
from diagnosis.imaging.reading import RefusedImage
from diagnosis.results import Pixels

STRAYED = Q(moved=True) | Q(held=True)  # These may no longer be under the key that an export gave.


@dataclass(frozen=True)
class Site:
    """Where a picture's top left corner lies in one of the lab's images."""

    image: Image
    left: int = 0
    top: int = 0
    cell: Cell | None = None  # The cell whose crop the picture is.


def pixel_hash(pixels: Pixels) -> str:
    return hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).hexdigest()


class KnownPictures:
    """Decodes only images that a picture could have come from, and each of them once."""

    def __init__(self) -> None:
        self._sites: dict[str, list[Site]] = defaultdict(list)
        self._indexed: set[int] = set()
        self._candidates: dict[tuple[Q, bool], set[int]] = {}

    def candidates(self, pixels: Pixels, data: bytes, subject: UUID | None, exported: bool) -> set[int]:
        """The ids of the images to look in. `exported` says that the file has the name an export gives."""
        height, width, _ = pixels.shape
        same_size = Q(width=width, height=height)
        found = self._search(Q(sha256=hashlib.sha256(data).hexdigest())) | self._search(STRAYED & same_size)
        if subject:
            own = Q(slide__subject=subject)
            found |= self._search(own & same_size) | self._search(own | STRAYED, reviewed=True)
        elif exported:  # The table that names its patient was left behind.
            found |= self._search(Q(), reviewed=True)
        return found

    def sites(self, pixels: Pixels, among: Collection[int]) -> list[Site]:
        return [site for site in self._sites.get(pixel_hash(pixels), []) if site.image.pk in among]

    def _search(self, condition: Q, reviewed: bool = False) -> set[int]:
        if (key := (condition, reviewed)) not in self._candidates:
            images = Image.objects.filter(condition).select_related("slide")
            if reviewed:
                images = images.filter(pk__in=Cell.objects.touched().values("image"))
            self._candidates[key] = {image.pk for image in images}
            for image in images:
                if image.pk not in self._indexed:
                    self._index(image)
        return self._candidates[key]

    def _index(self, image: Image) -> None:
        self._indexed.add(image.pk)
        with suppress(FileNotFoundError, RefusedImage):  # One lost original must not bar every import.
            for pixels, site in _pieces(image):
                if site not in (sites := self._sites[pixel_hash(pixels)]):
                    sites.append(site)


def _pieces(image: Image) -> Iterator[tuple[Pixels, Site]]:
    cells = list(Cell.objects.touched().filter(image=image).exclude(shape=Cell.Shape.IMAGE))
    # An export was cut at the scale of its day, which may have been corrected since.
    scales = {
        image.microns_per_pixel,
        None,
        *image.analyses.values_list("microns_per_pixel", flat=True),
        *SnapshotCell.objects.filter(cell__in=Cell.objects.touched().filter(image=image))
        .values_list("microns_per_pixel", flat=True)
        .distinct(),
    }
    for same_parts in [{scale} for scale in scales] if image.is_slide else [scales]:
        as_then = copy(image)
        as_then.microns_per_pixel = next(iter(same_parts))
        for part, inside in parts_of(as_then, cells):
            pixels = part.pixels()
            yield pixels, Site(image, part.box.left, part.box.top)
            for cell in inside:
                for scale in same_parts:
                    crop, x, y = crop_around(pixels, within(part, marking_of(cell)), scale)
                    yield crop, Site(image, cell.x - x, cell.y - y, cell)
