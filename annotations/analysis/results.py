from typing import Any

from django.db.models import F, QuerySet

from annotations.analysis.slide_map import slide_figures
from annotations.models import Analysis, Image, Prediction
from diagnosis.result_json import result_json

WAITING = "The image is waiting for its analysis."
HELD = "The image is held until an admin has checked which patient it belongs to."


def scored_cells(image: Image) -> QuerySet[Prediction, Any]:
    """What the latest analysis found, worst first."""
    found = Prediction.objects.filter(analysis=image.analysis_id, analysis__status=Analysis.Status.ASSESSED)
    placed = found.annotate(x=F("cell__x"), y=F("cell__y")).order_by("-abnormal", "id")
    return placed.values_list("x", "y", "label", "abnormal", "uncertain", "scores", named=True)


def result_of(image: Image) -> dict[str, Any]:
    """Readers' labels play no part in it. A whole slide's cells are left out, to be paged."""
    analysis = image.analysis or Analysis()
    listed = analysis.status == Analysis.Status.ASSESSED and not image.is_slide
    waiting = (HELD if image.held else WAITING) if analysis.status == Analysis.Status.QUEUED else None
    return result_json(
        status=str(analysis.status),
        reason=analysis.reason or waiting,
        sha256=image.sha256,
        model=analysis.model.name if analysis.model else None,
        seconds=analysis.seconds,
        width=image.width,
        height=image.height,
        microns_per_pixel=image.microns_per_pixel,
        scale_from=image.scale_from,
        suggestion=analysis.suggestion,
        abnormal=analysis.abnormal,
        validated=bool(analysis.model and analysis.model.validated),
        note=image.note,
        cells=scored_cells(image) if listed else [],
        whole_slide=slide_figures(image) if image.is_slide else None,
    )
