"""Holds a stated scale against the size of the cells.

Size is the main sign of a lesion. At too coarse a scale normal cells look high grade, and at too fine a one
a lesion looks normal. A misfit is how many times too large or too small the cells look.
"""

from dataclasses import replace

from diagnosis.imaging.quality import LARGEST_MISFIT
from diagnosis.labels import HIGH_GRADE, LOW_GRADE
from diagnosis.results import Assessment

LARGEST_MISFIT_OF_CELL = 2.0  # one cell says less about the scale than a field does
DOUBTFUL_MISFIT_OF_SLIDE = 1.3  # a slide is too large to assess twice, but its many cells give a surer figure

REMEDY = "Check the scale: correct it for this image, and in the camera's or scanner's settings."


def reconcile(stated: Assessment, estimated: Assessment) -> Assessment:
    """The result to give, from those at the stated scale and at the scale that the cells suggest."""
    if not (stated.scale and estimated.scale) or "assessed" not in (stated.status, estimated.status):
        return stated
    said, seen = stated.scale.microns_per_pixel, estimated.scale.microns_per_pixel
    misfit, is_cell = max(said / seen, seen / said), estimated.kind == "cell"
    cause = f"The cells' size suggests {seen:.2g} µm a pixel, but the {stated.scale.source} says {said:.3g}"
    if misfit > largest_misfit(is_cell):
        return Assessment("not_assessable", estimated.kind, stated.scale, f"{cause}. {REMEDY}")
    # Lone abnormal cells differ so much in size that a small misfit is no cause to doubt their grade.
    by_grade = not is_cell or misfit > LARGEST_MISFIT
    if not stated.suggestion or _tier(stated, by_grade) == _tier(estimated, by_grade):
        return stated
    # Either scale may be right, so the cells stay in view and the score counts both.
    scores = [each.abnormal for each in (stated, estimated) if each.abnormal is not None]
    return replace(
        stated,
        suggestion=None,
        reason=f"{cause}, and the result depends on which is right. {REMEDY}",
        bag=None,
        abnormal=sum(scores) / len(scores),
        cells=[replace(cell, uncertain=True) for cell in stated.cells],
    )


def largest_misfit(is_one_cell: bool) -> float:
    return LARGEST_MISFIT_OF_CELL if is_one_cell else LARGEST_MISFIT


def slide_misfit_reason(misfit: float) -> str:
    return f"The cells look at least {misfit:.1f} times too large or too small for the scale. {REMEDY}"


def _tier(result: Assessment, by_grade: bool) -> str | None:
    if result.suggestion not in (*LOW_GRADE, *HIGH_GRADE):
        return result.suggestion
    return "high grade" if by_grade and result.suggestion in HIGH_GRADE else "abnormal"
