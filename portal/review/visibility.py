"""What one user may see of images and cells. Everything that the review screen is sent passes through here.

In a blind case, that leaves out the model's suggestions, other readers' labels, and the cells they added.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from django.db.models import Q, QuerySet
from django.urls import reverse

from annotations.models import Analysis, Cell, Image, Review
from annotations.models.cells import CellQuerySet
from annotations.review.gallery import as_seen_by
from annotations.review.opinions import current_reviews, histories
from portal.accounts.models import User
from portal.accounts.roles import STAFF, require
from portal.cases.tiles import VIEWER_TILE_PIXELS, scale_of
from portal.reports.blinding import blind_case_ids, blind_to


class Visibility:
    def __init__(self, user: User) -> None:
        require(user, *STAFF)
        self.user = user

    def filed_images(self) -> QuerySet[Image]:
        """Those of cases, and imported teaching material. None that an admin holds or has set aside."""
        filed = Q(slide__case_link__isnull=False) | Q(slide__imported=True)
        return Image.objects.filter(filed, held=False).with_analyses()

    def open_images(self) -> QuerySet[Image]:
        """Those that this user need not read blind."""
        return self.filed_images().exclude(slide__case_link__case__in=blind_case_ids(self.user))

    def blind_among(self, image_ids: Iterable[int]) -> set[int]:
        blind = Image.objects.filter(blind_to(self.user, "slide__case_link__case__"), pk__in=image_ids)
        return set(blind.values_list("pk", flat=True))

    def cells_of(self, image: Image) -> CellQuerySet:
        cells = Cell.objects.filter(image=image, retired=False).exclude(shape=Cell.Shape.IMAGE)
        if self.blind_among([image.pk]):
            own = Cell.objects.touched().filter(image=image, added=True, reviews__reader=self.user.pk)
            return cells.filter(Q(added=False) | Q(pk__in=own))
        return cells

    def cells(self, cells: Iterable[Cell]) -> list[dict[str, Any]]:
        cells = list(cells)
        images = Image.objects.with_analyses().in_bulk({cell.image_id for cell in cells})
        blind = self.blind_among(images)
        reviews = histories(cells)
        for cell in as_seen_by([cell for cell in cells if cell.image_id in blind], self.user.pk):
            reviews[cell.pk] = [review for review in reviews[cell.pk] if review.reader == self.user.pk]
            cell.retired = cell.state == Cell.State.UNREVIEWED if cell.added else cell.retired
        readers = User.objects.in_bulk({review.reader for history in reviews.values() for review in history})
        return [
            _cell(cell, images[cell.image_id])
            | {"opinions": [self._opinion(review, readers) for review in current_reviews(reviews[cell.pk])]}
            for cell in cells
            if reviews[cell.pk] or not (cell.added and cell.image_id in blind)
        ]

    def images(self, images: Iterable[Image]) -> list[dict[str, Any]]:
        images = list(images)
        blind = self.blind_among([image.pk for image in images])
        wholes = self.cells(Cell.objects.touched().filter(image__in=images, shape=Cell.Shape.IMAGE))
        marks = {mark["image"]: mark for mark in wholes}
        return [_image(image, image.pk in blind) | {"mark": marks.get(image.pk)} for image in images]

    def _opinion(self, review: Review, readers: dict[int, User]) -> dict[str, Any]:
        return {
            "reader": str(readers.get(review.reader, "Imported")),
            "mine": review.reader == self.user.pk,
            "label": review.label,
            "settles": review.kind == Review.Kind.SETTLEMENT,
        }


def cell_tile_url(image: Image, x: int | str, y: int | str) -> str:
    # The scale is in the address so that a browser drops its copy once the scale is corrected.
    return f"{_pictures(image.pk)}around/{x}/{y}.jpg?scale={scale_of(image)[0]}"


@lru_cache(maxsize=1024)  # A gallery asks four times for each of its images, and once for each cell.
def _pictures(image_id: int) -> str:
    return reverse("image-thumbnail", args=[image_id]).removesuffix("thumbnail.jpg")


def _cell(cell: Cell, image: Image) -> dict[str, Any]:
    own = ("id", "shape", "x", "y", "width", "height", "added", "retired", "state", "label", "revision")
    predicted = ("label", "abnormal", "uncertain", "scores", "measurements", "nucleus", "cytoplasm")
    prediction = cell.prediction
    return {
        **{name: getattr(cell, name) for name in own},
        "image": image.pk,
        "tile": cell_tile_url(image, cell.x, cell.y),
        "prediction": prediction
        and {name: getattr(prediction, name) for name in predicted}
        | {"normal_ranges": prediction.model.normal_ranges},
    }


def _image(image: Image, blind: bool) -> dict[str, Any]:
    withheld = blind and image.status == Analysis.Status.ASSESSED
    analysis = None if withheld else image.analysis
    microns_per_pixel, scale_from = scale_of(image)
    return {
        **{
            name: getattr(image, name) for name in ("id", "kind", "name", "width", "height", "note", "status")
        },
        "suggestion": (analysis and analysis.suggestion) or None,
        "validated": bool(analysis and analysis.model and analysis.model.validated),
        "reason": (analysis and analysis.reason) or None,
        "microns_per_pixel": microns_per_pixel,
        "scale_from": scale_from,
        "thumbnail": f"{_pictures(image.pk)}thumbnail.jpg",
        "tiles": _pictures(image.pk) + "tiles/{level}/{x}/{y}.jpg",
        "tile_size": VIEWER_TILE_PIXELS,
        "cell_tiles": cell_tile_url(image, "{x}", "{y}"),
    }
