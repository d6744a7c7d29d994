"""Reading the worst cells of a row off the index, at a cost that does not grow with a slide."""

from typing import Any

from django.db.models import QuerySet

from annotations.models import Cell, Image

LARGE_PIXELS = 20_000_000


class Ranking:
    """The cells that the model found in some images. Each method gives ids."""

    def __init__(self, images: QuerySet[Image]) -> None:
        sizes = list(images.filter(held=False).values_list("pk", "width", "height"))
        self.image_ids = [pk for pk, _, _ in sizes]
        # The index is in order within one image. Asking for several at once sorts all of their cells.
        groups = [[pk] for pk, width, height in sizes if width * height > LARGE_PIXELS]
        if small := [pk for pk, width, height in sizes if width * height <= LARGE_PIXELS]:
            groups.append(small)
        self._groups = [Cell.objects.found().filter(image__in=group) for group in groups]

    def worst(self, row: str, most: int, **conditions: Any) -> list[int]:
        ranked = (cells.filter(row=row, **conditions).order_by("-abnormal", "id") for cells in self._groups)
        found = [cell for cells in ranked for cell in cells.values_list("abnormal", "id")[:most]]
        if len(self._groups) > 1:
            found.sort(key=lambda cell: (-cell[0], cell[1]))
        return [pk for _, pk in found[:most]]

    def by_place(self) -> QuerySet[Cell, Any]:
        cells = Cell.objects.found().filter(image__in=self.image_ids)
        return cells.order_by("image", "y", "x", "id").values_list("id", flat=True)
