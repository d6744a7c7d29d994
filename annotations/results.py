from typing import Any, NamedTuple

from annotations.models import Analysis, Image
from diagnosis.result_json import result_json

WAITING = "The image is waiting for its analysis."
HELD = "The image is held until an admin has checked which patient it belongs to."


class _Scored(NamedTuple):
    x: int
    y: int
    label: str
    abnormal: float
    uncertain: bool
    scores: dict[str, float]


def result_of(image: Image) -> dict[str, Any]:
    """What the latest analysis found, worst cell first. Readers' labels play no part in it."""
    analysis = image.analysis or Analysis()
    cells = []
    if analysis.status == Analysis.Status.ASSESSED:
        rows = analysis.predictions.order_by("-abnormal", "id").values_list(
            "cell__x", "cell__y", "label", "abnormal", "uncertain", "scores"
        )
        cells = [_Scored(*row) for row in rows]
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
        note=image.note,
        cells=cells,
    )
