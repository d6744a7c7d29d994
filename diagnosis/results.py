"""What an analysis gives back. Positions are in the upright image's own pixels."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Array = NDArray[Any]
Outline = list[tuple[float, float]]
Kind = Literal["cell", "field"]
ScaleSource = Literal["request", "device", "file", "estimate"]

MIN_MICRONS_PER_PIXEL = 0.04
MAX_MICRONS_PER_PIXEL = 2.0


@dataclass(frozen=True)
class Scale:
    microns_per_pixel: float
    source: ScaleSource


@dataclass(frozen=True)
class Measurements:
    nuclear_area_um2: float
    nc_ratio: float  # nuclear area over the whole cell's area
    darkness: float  # 0 is the glass, 1 is black
    roundness: float  # 1 is a circle


@dataclass(frozen=True)
class CellFinding:
    x: int
    y: int
    label: str  # an abnormal class whenever the cell is flagged, even if NILM scores highest
    abnormal: float
    uncertain: bool
    scores: dict[str, float]
    # A cell that a slide's first stage has cleared has none of these four, and the scores of a like cell.
    measurements: Measurements | None
    nucleus: Outline
    cytoplasm: Outline
    features: NDArray[np.float16] = field(repr=False, compare=False)
    cell_probability: float = 1.0  # that it is an epithelial cell at all
    novelty: float = 0.0  # over 1: unlike anything in training

    def measured(self) -> dict[str, float]:
        measured = vars(self.measurements) if self.measurements else {}
        return {name: float(value) for name, value in measured.items()}


@dataclass(frozen=True)
class Evidence:
    top: list[float]  # The log odds of the worst cells, worst first.
    odds: float  # The sum over all cells.


@dataclass(frozen=True)
class Bag:
    """All that a decision needs of some cells. It is small, and the bags of a case's images add up."""

    all: Evidence
    without_low_grade: Evidence
    normal: int
    flagged: int
    strongest: float  # The worst cell's log odds, if it is a cell and not debris.
    support: dict[str, float]  # For each grade that a cell is flagged as, the best chance that it is right.
    withheld: str = ""  # Why a physical check rules out NILM.
    unknown: str = ""  # Why cells that the model does not know rule it out.

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Bag":
        parts = {name: Evidence(**stored[name]) for name in ("all", "without_low_grade")}
        return cls(**{**stored, **parts})


@dataclass(frozen=True)
class Assessment:
    status: Literal["assessed", "not_assessable"]
    kind: Kind
    scale: Scale | None  # None if none was given and the image was too poor to estimate one
    reason: str | None = None  # a sentence, whenever there is no suggestion
    suggestion: str | None = None
    abnormal: float | None = None
    cells: list[CellFinding] = field(default_factory=list)  # worst first
    bag: Bag | None = None  # None if it was not assessed, or if its scale is in doubt
