"""Pointing a model at cells that it has not measured. This runs the networks, so workers only."""

from django.db import transaction
from django.db.models import QuerySet

from annotations.analysis import versions
from annotations.analysis.findings import add_predictions, show
from annotations.analysis.parts import describe_at
from annotations.models import Analysis, Cell, Image


def undescribed_cells() -> QuerySet[Cell]:
    return Cell.objects.filter(
        added=True,
        retired=False,
        shape=Cell.Shape.NUCLEUS,
        prediction=None,
        image__analysis__status=Analysis.Status.ASSESSED,
    )


def describe_added_cells(image_id: int) -> None:
    """Give the cells that readers added their outlines, measurements and features. Safe to run twice."""
    _describe(image_id, undescribed_cells().filter(image=image_id))


def cleared_cells() -> QuerySet[Cell]:
    """Those that a slide's first stage spared the full method."""
    return Cell.objects.filter(prediction__features=b"", retired=False)


def describe_cleared_cell(cell: Cell) -> None:
    """Give it the full method after all. Safe to run twice."""
    _describe(cell.image_id, cleared_cells().filter(pk=cell.pk))


def _describe(image_id: int, waiting: QuerySet[Cell]) -> None:
    cells = list(waiting)
    image = Image.objects.select_related("analysis__model").get(pk=image_id)
    analysis = image.analysis
    if not (cells and analysis and analysis.model and analysis.microns_per_pixel):
        return
    findings = describe_at(versions.load(analysis.model), image, analysis.microns_per_pixel, cells)
    with transaction.atomic():
        Image.objects.select_for_update().get(pk=image_id)
        still_waiting = set(waiting.filter(image__analysis=analysis))
        fresh = {
            cell: finding for cell, finding in zip(cells, findings, strict=True) if cell in still_waiting
        }
        show(add_predictions(fresh, analysis.model, analysis.microns_per_pixel))
