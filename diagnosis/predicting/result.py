"""One file's result, as attributes, as rows of a table, and as a picture."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields
from statistics import median
from typing import Any

from PIL import Image

from diagnosis.cases.files import AssessedFile
from diagnosis.cases.folders import Source
from diagnosis.labels import NORMAL
from diagnosis.predicting.drawing import draw
from diagnosis.result_json import cell_json
from diagnosis.results import CellFinding, Measurements

Row = dict[str, Any]

MEASUREMENTS = tuple(field.name for field in fields(Measurements))
SUMMARY = ("cells", "flagged", "uncertain", *(f"median_{name}" for name in MEASUREMENTS))
ABOUT = ("width", "height", "microns_per_pixel", "scale_from", "reason", "note", "model", "sha256")
IMAGE_COLUMNS = ("file", "status", "suggestion", "abnormal", *SUMMARY, *ABOUT)


@dataclass(frozen=True, repr=False)
class Result:
    source: Source
    assessed: AssessedFile

    @property
    def file(self) -> str:
        return self.source.name

    @property
    def status(self) -> str:
        """One of assessed, not_assessable, refused and failed."""
        return self.assessed.result["status"]

    @property
    def suggestion(self) -> str | None:
        return self.assessed.result["suggestion"]

    @property
    def abnormal(self) -> float | None:
        """The score for ranking, from 0 to 1."""
        return self.assessed.result["abnormal"]

    @property
    def reason(self) -> str | None:
        """Why there is no suggestion."""
        return self.assessed.result["reason"]

    @property
    def cells(self) -> list[CellFinding]:
        """Worst first."""
        return self.assessed.cells

    def as_json(self) -> Row:
        return {"file": self.file, **self.assessed.result}

    def image_row(self) -> Row:
        known = self.as_json() | summary(self.cells)
        return {name: known[name] for name in IMAGE_COLUMNS}

    def cell_rows(self) -> list[Row]:
        rows = []
        for cell in self.cells:
            row = cell_json(cell)
            scores = {f"score_{label}": score for label, score in row.pop("scores").items()}
            chance = round(cell.cell_probability, 5)
            rows.append({"file": self.file, **row, "cell_probability": chance, **scores, **cell.measured()})
        return rows

    def draw(self, size: int = 1280) -> Image.Image:
        """The picture, at most this many pixels a side, with its cells marked."""
        if self.status in ("refused", "failed"):
            raise ValueError(f"{self.file} cannot be drawn. {self.reason}")
        return draw(self.source, self.cells, self._in_words(), size)

    def __repr__(self) -> str:
        return f"<{self.file}: {self._in_words()}>"

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows."""
        if self.status in ("refused", "failed"):
            return None
        self.draw().save(file := io.BytesIO(), "PNG", compress_level=3)
        return file.getvalue()

    def _in_words(self) -> str:
        if self.status != "assessed":
            return f"{self.status.replace('_', ' ').capitalize()}. {self.reason}"
        said = f"Suggestion: {self.suggestion or 'none'}. Score {self.abnormal:.2f}."
        return f"{said} {summary(self.cells)['flagged']:,} of {len(self.cells):,} cells flagged."


def cell_columns(classes: Sequence[str]) -> tuple[str, ...]:
    scores = (f"score_{label}" for label in classes)
    return ("file", "x", "y", "label", "abnormal", "uncertain", "cell_probability", *scores, *MEASUREMENTS)


def summary(cells: Sequence[CellFinding]) -> Row:
    counts = (len(cells), sum(cell.label != NORMAL for cell in cells), sum(cell.uncertain for cell in cells))
    medians = (
        round(median(getattr(cell.measurements, name) for cell in cells), 4) if cells else None
        for name in MEASUREMENTS
    )
    return dict(zip(SUMMARY, (*counts, *medians), strict=True))
