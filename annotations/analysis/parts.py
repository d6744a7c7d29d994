"""The pixels around some marks. A field comes whole; of a whole slide, only field-sized parts are read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from annotations.analysis.scans import scan_of
from annotations.models import Image
from diagnosis import pipeline
from diagnosis.model.folder import Model
from diagnosis.networks.scale_estimator import USUAL_SCALE
from diagnosis.results import CellFinding, Pixels
from diagnosis.slides.regions import AREA_MICRONS
from diagnosis.slides.scan import Box

MARGIN_MICRONS = 50  # room for the largest crop around a mark at a part's edge


class Placed(Protocol):
    @property
    def x(self) -> int: ...
    @property
    def y(self) -> int: ...


Mark = TypeVar("Mark", bound=Placed)


@dataclass(frozen=True)
class Part:
    image: Image
    box: Box

    def pixels(self) -> Pixels:
        if not self.image.is_slide:
            return self.image.pixels()
        with scan_of(self.image) as scan:
            return scan.read_scanned(self.box).pixels


def parts_of(image: Image, marks: Iterable[Mark]) -> list[tuple[Part, list[Mark]]]:
    """Each mark is in one part. The parts lie on a fixed grid, so a mark always has the same surroundings."""
    whole = Box(0, 0, image.width, image.height)
    if not image.is_slide:
        return [(Part(image, whole), list(marks))]
    scale = image.microns_per_pixel or USUAL_SCALE
    side, margin = round(AREA_MICRONS / scale), round(MARGIN_MICRONS / scale)
    squares = defaultdict(list)
    for mark in marks:
        squares[Box(mark.x // side * side, mark.y // side * side, side, side)].append(mark)
    return [(Part(image, box.grown(margin).within(whole)), inside) for box, inside in sorted(squares.items())]


def describe_at(
    model: Model, image: Image, microns_per_pixel: float, marks: Sequence[Placed]
) -> list[CellFinding]:
    """Scores the cells at these places, in the order given."""
    found: dict[tuple[int, int], CellFinding] = {}
    for part, inside in parts_of(image, marks) if marks else []:
        points = [(mark.x - part.box.left, mark.y - part.box.top) for mark in inside]
        findings = pipeline.describe(model, part.pixels(), microns_per_pixel, points)
        found |= {(m.x, m.y): _shifted(one, part.box) for m, one in zip(inside, findings, strict=True)}
    return [found[mark.x, mark.y] for mark in marks]


def _shifted(cell: CellFinding, box: Box) -> CellFinding:
    nucleus, cytoplasm = (
        [(x + box.left, y + box.top) for x, y in outline] for outline in (cell.nucleus, cell.cytoplasm)
    )
    return replace(cell, x=cell.x + box.left, y=cell.y + box.top, nucleus=nucleus, cytoplasm=cytoplasm)
