"""How closely one way of running a model follows another, on the same marked fields."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from diagnosis.cells.matching import MATCH_MICRONS, match, points_of
from diagnosis.datasets import Specimen
from diagnosis.labels import HIGH_GRADE, NORMAL
from diagnosis.results import Assessment


def agreement(
    fields: Sequence[Specimen], results: Sequence[Assessment], references: Sequence[Assessment]
) -> dict[str, Any]:
    counts = Counter[str]()
    for field, result, reference in zip(fields, results, references, strict=True):
        assert field.microns_per_pixel
        within = MATCH_MICRONS / field.microns_per_pixel
        twins = match(points_of(result.cells), points_of(reference.cells), within)
        pairs = [
            (cell, reference.cells[twin]) for cell, twin in zip(result.cells, twins, strict=True) if twin >= 0
        ]
        counts["shared"] += len(pairs)
        counts["same"] += sum(cell.label == twin.label for cell, twin in pairs)
        counts["added"] += len(result.cells) - len(pairs)
        counts["dropped"] += len(reference.cells) - len(pairs)
        counts["suggestions"] += result.suggestion == reference.suggestion
        counts["cleared"] += result.suggestion == NORMAL != reference.suggestion
        caught, expected = (_caught(field, each, within) for each in (result, reference))
        counts["high"] += sum(mark.label in HIGH_GRADE for mark in field.marks)
        counts["caught"] += len(caught)
        counts["expected"] += len(expected)
        counts["lost"] += len(expected - caught)

    def share(part: int, whole: int) -> float | None:
        return round(part / whole, 4) if whole else None

    cells = counts["shared"] + counts["added"] + counts["dropped"]
    return {
        "cells": cells,
        "label_agreement": share(counts["same"], counts["shared"]),
        "same_cells_f1": share(2 * counts["shared"], cells + counts["shared"]),
        # Here a cell that only one of the two found counts as a disagreement too.
        "strict_agreement": share(counts["same"], cells),
        "cells_relabelled": counts["shared"] - counts["same"],
        "cells_added": counts["added"],
        "cells_dropped": counts["dropped"],
        "suggestion_agreement": share(counts["suggestions"], len(fields)),
        "fields_newly_nilm": counts["cleared"],
        "high_grade_cells": counts["high"],
        "high_grade_sensitivity": share(counts["caught"], counts["high"]),
        "high_grade_sensitivity_float": share(counts["expected"], counts["high"]),
        "high_grade_lost": counts["lost"],
    }


def _caught(field: Specimen, result: Assessment, within: float) -> set[int]:
    """The high-grade marks that were found and flagged."""
    marks = match(points_of(result.cells), points_of(field.marks), within)
    return {
        mark
        for cell, mark in zip(result.cells, marks.tolist(), strict=True)
        if mark >= 0 and cell.label != NORMAL and field.marks[mark].label in HIGH_GRADE
    }
