"""Turning the model's findings into cells and predictions, without disturbing what readers have done."""

from collections.abc import Mapping, Sequence

import numpy as np
from django.db.models import OuterRef, QuerySet, Subquery

from annotations.models import Analysis, Cell, Image, ModelVersion, Prediction
from diagnosis.cells.matching import match, points_of
from diagnosis.labels import HIGH_GRADE, LOW_GRADE, NORMAL
from diagnosis.results import Array, CellFinding, Outline
from diagnosis.slides.regions import SAME_NUCLEUS_MICRONS
from diagnosis.slides.scan import Box

BATCH = 500


def gallery_row(label: str, uncertain: bool) -> str:
    if uncertain:
        return Prediction.Row.UNCERTAIN
    if label in HIGH_GRADE:
        return Prediction.Row.HIGH
    if label in LOW_GRADE:
        return Prediction.Row.LOW
    return Prediction.Row.NORMAL if label == NORMAL else Prediction.Row.OTHER


def pair_up(cells: Sequence[Cell], points: Array, microns_per_pixel: float) -> dict[int, Cell]:
    """The known cell, if any, that each point (by its index) stands on."""
    matches = match(points, points_of(cells), SAME_NUCLEUS_MICRONS / microns_per_pixel)
    return {point: cells[cell] for point, cell in enumerate(matches) if cell >= 0}


def cells_in(image: Image, box: Box | None = None) -> QuerySet[Cell]:
    cells = image.cells.filter(shape=Cell.Shape.NUCLEUS).order_by("id")
    return cells.filter(y__range=(box.top, box.bottom), x__range=(box.left, box.right)) if box else cells


def unmatched_reviewed_cells(
    earlier: QuerySet[Cell], findings: Sequence[CellFinding], microns_per_pixel: float
) -> list[Cell]:
    known = list(earlier.all())
    found = set(pair_up(known, points_of(findings), microns_per_pixel).values())
    return [cell for cell in known if cell.state != Cell.State.UNREVIEWED and cell not in found]


def record_findings(
    analysis: Analysis,
    version: ModelVersion,
    earlier: QuerySet[Cell],
    findings: Sequence[CellFinding],
    scale: float | None,
    described: Mapping[Cell, CellFinding],
    region: Box | None = None,
) -> None:
    """Call with the image locked. A reviewed cell keeps its place and stays, whatever the model now finds.

    Of a whole slide's `earlier` cells, those beyond the `region` may be found again, but are never dropped.
    """
    known = list(earlier.all())
    pairs = pair_up(known, points_of(findings), scale) if scale else {}
    for cell in known:
        if region is None or region.holds(cell.x, cell.y):
            cell.retired = cell.state == Cell.State.UNREVIEWED
    found = []
    for index, finding in enumerate(findings):
        cell = pairs.get(index) or Cell(image=analysis.image)
        if cell.state == Cell.State.UNREVIEWED:
            cell.x, cell.y = int(finding.x), int(finding.y)
        cell.retired = cell.added = False
        found.append(cell)
    Cell.objects.bulk_update(known, ["x", "y", "added", "retired"], batch_size=BATCH)
    # In reading order, so that a cell's id does not give its rank away to a blind reader.
    new = sorted((cell for cell in found if cell.pk is None), key=lambda cell: (cell.y, cell.x))
    Cell.objects.bulk_create(new, batch_size=BATCH)
    if scale:
        show(add_predictions(described, version, scale))
        show(add_predictions(dict(zip(found, findings, strict=True)), version, scale, analysis))


def add_predictions(
    findings: Mapping[Cell, CellFinding],
    version: ModelVersion,
    microns_per_pixel: float,
    analysis: Analysis | None = None,
) -> list[Prediction]:
    predictions = [
        Prediction(
            cell=cell,
            model=version,
            analysis=analysis,
            microns_per_pixel=microns_per_pixel,
            label=finding.label,
            abnormal=float(finding.abnormal),
            cell_probability=float(finding.cell_probability),
            uncertain=bool(finding.uncertain),
            row=gallery_row(finding.label, finding.uncertain),
            scores={label: float(score) for label, score in finding.scores.items()},
            measurements=finding.measured(),
            nucleus=_rounded(finding.nucleus),
            cytoplasm=_rounded(finding.cytoplasm),
            features=np.asarray(finding.features, dtype="<f2").tobytes(),
        )
        for cell, finding in findings.items()
    ]
    return Prediction.objects.bulk_create(predictions, batch_size=BATCH)


def show(predictions: Sequence[Prediction]) -> None:
    """Make these the predictions that readers see on their cells."""
    for prediction in predictions:
        prediction.cell.show(prediction)
    # The database copies them, since bulk_update spends a millisecond a cell on building its query.
    for start in range(0, len(predictions), BATCH):
        batch = predictions[start : start + BATCH]
        own = Prediction.objects.filter(cell=OuterRef("pk"), pk__in=[each.pk for each in batch])
        copies = {name: Subquery(own.values("pk" if name == "prediction" else name)) for name in Cell.SHOWN}
        Cell.objects.filter(pk__in=[each.cell_id for each in batch]).update(**copies)


def _rounded(outline: Outline) -> list[list[float]]:
    return np.array(outline, float).round(1).tolist() if outline else []
