"""Physical faults that could hide a lesion. They only ever withhold NILM, and the first one is named."""

from collections.abc import Callable
from dataclasses import dataclass

from diagnosis.imaging.quality import LARGEST_MISFIT, WIDEST_EDGE

MOST_BLURRED = 0.1  # Of a field's stained area. Some cells always lie off the focal plane.
MOST_UNJUDGED = 0.02  # Lit area outside an eyepiece's circle, against that inside it.
FEWEST_SQUAMOUS = 5_000  # Bethesda's least, which is for a liquid-based slide.


@dataclass(frozen=True)
class Conditions:
    """What was measured of one image. A default is a value that passes."""

    edge_width: float = 0.0
    misfit: float = 1.0
    blurred_share: float = 0.0
    unjudged_share: float = 0.0
    doubtful_cell: bool = False
    depends_on_size: bool = False
    unread: str = ""
    squamous: int = FEWEST_SQUAMOUS


CHECKS: tuple[tuple[Callable[[Conditions], object], str], ...] = (
    (lambda it: it.edge_width > WIDEST_EDGE, "the focus is too soft."),
    (lambda it: it.misfit > LARGEST_MISFIT, "the cells' size does not fit the scale. Check the scale."),
    (lambda it: it.blurred_share > MOST_BLURRED, "part of a field is out of focus."),
    (
        lambda it: it.unjudged_share > MOST_UNJUDGED,
        "a lit part outside the eyepiece's circle was not judged.",
    ),
    (lambda it: it.doubtful_cell, "the model is not sure that this is an epithelial cell."),
    (lambda it: it.depends_on_size, "the cell would not look normal at a slightly different size."),
    (lambda it: it.unread, "part of the slide was not read: {0.unread}."),
    (
        lambda it: it.squamous < FEWEST_SQUAMOUS,
        f"only {{0.squamous:,}} cells were counted. Bethesda asks for at least {FEWEST_SQUAMOUS:,}.",
    ),
)


def withheld(conditions: Conditions) -> str:
    causes = (cause.format(conditions) for fails, cause in CHECKS if fails(conditions))
    return next((f"NILM is not suggested, because {cause}" for cause in causes), "")
