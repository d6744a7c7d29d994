"""A labelled image, whichever set or lab it came from."""

from collections.abc import Callable
from dataclasses import dataclass

from diagnosis.results import Kind, Pixels

FOLDS = 5
Box = tuple[float, float, float, float]  # left, top, right and bottom


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Specimen:
    name: str
    group: str  # the patient or smear, as far as it is known; no split may cut through one
    source: str
    load: Callable[[], Pixels]
    microns_per_pixel: float | None
    marks: list[Mark]
    kind: Kind
    complete: bool  # every cell in it is marked
    fold: int | None = None
    load_mask: Callable[[], Pixels] | None = None
    published: str | None = None  # the set's own class, where it gives one to the whole picture
    boxes: list[Box] | None = None  # for marks that are only the middle of a box around the cell
    may_hide_worse: bool = False  # an unmarked cell may be graver than the marked ones
