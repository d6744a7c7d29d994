"""What a slide's conclusion and map need of one region, small enough to keep for thousands of regions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from diagnosis.decision.bags import chance_of_lesion
from diagnosis.labels import BETHESDA, HIGH_GRADE
from diagnosis.model.rule import Rule
from diagnosis.results import CellFinding
from diagnosis.slides.regions import ABSENT, FAILED, Area, Examined, is_readable
from diagnosis.slides.scan import Box


class Vote(NamedTuple):
    label: str
    abnormal: float
    cell_probability: float
    novelty: float
    scores: list[float]  # of the Bethesda classes


class Spot(NamedTuple):
    """An area with cells that look abnormal on good evidence, and the worst of them."""

    box: Box
    high_grade: bool
    support: float
    cells: int
    x: int
    y: int


@dataclass(frozen=True)
class Tally:
    areas: list[Area] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)
    votes: list[Vote] = field(default_factory=list)
    squamous: int = 0  # in readable areas
    misfit: float = 1.0

    @classmethod
    def of(cls, examined: Examined, cells: Sequence[CellFinding], rule: Rule) -> "Tally":
        """`cells` are those of the region that no neighbour has counted."""
        return cls(
            areas=examined.areas,
            spots=[
                spot
                for area in examined.areas
                if area.fault != ABSENT and (spot := _spot(area.box, cells, rule))
            ],
            votes=[
                Vote(
                    c.label, c.abnormal, c.cell_probability, c.novelty, [c.scores[name] for name in BETHESDA]
                )
                for c in cells
            ],
            squamous=sum(cell.label in BETHESDA and is_readable(cell, examined.areas) for cell in cells),
            misfit=examined.misfit,
        )

    @classmethod
    def failed(cls, region: Box) -> "Tally":
        return cls([Area(region, 1.0, FAILED)])


def unreadable_shares(areas: Sequence[Area]) -> dict[str, float]:
    """How much of the stained surface has each fault."""
    stained = np.array([area.cover * area.box.width * area.box.height for area in areas])
    faults = np.array([area.fault for area in areas])
    return {str(fault): float(stained[faults == fault].sum() / stained.sum()) for fault in set(faults) - {""}}


def slide_json(regions: int, finished: Sequence[Tally]) -> dict[str, Any]:
    """A slide's own figures, as `predict --json` and the REST API give them."""
    areas = [area for tally in finished for area in tally.areas]
    return {
        "regions": regions,
        "regions_done": len(finished),
        "regions_failed": sum(area.fault == FAILED for area in areas),
        "squamous_cells": sum(tally.squamous for tally in finished),
        "unreadable_share": round(sum(unreadable_shares(areas).values(), 0.0), 4),
    }


def _spot(box: Box, cells: Sequence[CellFinding], rule: Rule) -> Spot | None:
    suspects = [
        (cell.label in HIGH_GRADE, round(support, 3), cell.x, cell.y)
        for cell in cells
        if cell.label in BETHESDA[1:] and box.holds(cell.x, cell.y)
        if (support := float(chance_of_lesion(cell.abnormal, cell.cell_probability, rule)))
        >= rule.well_supported
    ]
    if not suspects:
        return None
    high_grade, support, x, y = max(suspects)
    return Spot(box, high_grade, support, len(suspects), x, y)
