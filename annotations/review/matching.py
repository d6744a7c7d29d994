"""One nucleus is one cell: finding the cell that a place stands on."""

import math

from annotations.models import Cell, Image
from diagnosis.cells.masks import contains
from diagnosis.slides.regions import SAME_NUCLEUS_MICRONS

USUAL_MICRONS_PER_PIXEL = 0.25  # A 40x objective. It stands in for a scale that is not known.
LARGEST_NUCLEAR_RADIUS_MICRONS = 12


def cell_at(image: Image, x: int, y: int) -> Cell | None:
    """The cell whose nucleus is at this place. A retired one is given only if no other is there."""
    scale = image.microns_per_pixel or USUAL_MICRONS_PER_PIXEL
    reach = math.ceil(LARGEST_NUCLEAR_RADIUS_MICRONS / scale)
    near = Cell.objects.with_predictions().filter(
        image=image,
        shape=Cell.Shape.NUCLEUS,
        y__range=(y - reach, y + reach),
        x__range=(x - reach, x + reach),
    )

    def microns_to(cell: Cell) -> float:
        return math.dist((cell.x, cell.y), (x, y)) * scale

    def holds(cell: Cell) -> bool:
        outline = cell.prediction.nucleus if cell.prediction else []
        return microns_to(cell) <= SAME_NUCLEUS_MICRONS or bool(outline and contains(outline, x, y))

    return min(filter(holds, near), key=lambda cell: (cell.retired, microns_to(cell), cell.pk), default=None)
