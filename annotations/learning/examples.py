"""A snapshot's cells as one model sees them. Features are computed once, stored, and reused after that."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from annotations.analysis import versions
from annotations.analysis.findings import add_predictions
from annotations.analysis.parts import Part, describe_at, parts_of
from annotations.models import Cell, Image, ModelVersion, Prediction, SnapshotCell
from annotations.models.cells import CLEARED
from annotations.review.labels import BUILT_IN
from diagnosis import pipeline
from diagnosis.datasets import Mark, Specimen
from diagnosis.progress import Progress, tracked
from diagnosis.results import Array, Scale


@dataclass(frozen=True)
class Example:
    entry: SnapshotCell
    prediction: Prediction

    @property
    def x(self) -> int:
        return self.entry.x

    @property
    def y(self) -> int:
        return self.entry.y


def examples(entries: Sequence[SnapshotCell], version: ModelVersion, progress: Progress) -> list[Example]:
    """`entries` come image by image. Marks that are not about one cell are left out."""
    images = [list(marks) for _, marks in groupby(entries, key=lambda entry: entry.cell.image_id)]
    stored = _stored(entries, version)
    found = []
    for marks in map(_about_cells, tracked(images, "Measuring the cells", progress)):
        if missing := [entry for entry in marks if entry.cell_id not in stored]:
            stored |= {prediction.cell_id: prediction for prediction in _describe(missing, version)}
        found += [Example(entry, stored[entry.cell_id]) for entry in marks if entry.cell_id in stored]
    return found


def features_of(examples: Sequence[Example]) -> Array:
    return np.stack([example.prediction.vector for example in examples])


def specimens(examples: Sequence[Example]) -> list[Specimen]:
    return [
        _specimen(part, inside)
        for image, same in groupby(examples, lambda one: one.entry.cell.image)
        for part, inside in parts_of(image, same)
    ]


def _specimen(part: Part, examples: list[Example]) -> Specimen:
    entry, image = examples[0].entry, part.image
    return Specimen(
        name=f"{image.sha256}-{part.box.left}-{part.box.top}" if image.is_slide else image.sha256,
        group=str(entry.subject),
        source="lab",
        load=part.pixels,
        microns_per_pixel=examples[0].prediction.microns_per_pixel,
        marks=[_mark(example, part) for example in examples],
        kind="cell" if entry.cell.shape == Cell.Shape.IMAGE or _kind(image) == Image.Kind.CELL else "field",
        complete=entry.complete and not image.is_slide,  # a part's margin holds its neighbours' cells
    )


def _mark(example: Example, part: Part) -> Mark:
    entry, outline = example.entry, example.prediction.nucleus
    if entry.cell.shape == Cell.Shape.IMAGE and outline:
        x, y = np.mean(outline, axis=0)
        return Mark(round(x), round(y), entry.label)
    return Mark(entry.x - part.box.left, entry.y - part.box.top, entry.label)


def _kind(image: Image) -> str:
    return image.kind or (image.analysis.kind if image.analysis else "")


def _about_cells(marks: list[SnapshotCell]) -> list[SnapshotCell]:
    """Nuclei, boxes with a lab's own label (an organism has no nucleus), or else a lone cell's picture."""
    cells = [
        entry
        for entry in marks
        if entry.cell.shape == Cell.Shape.NUCLEUS
        or (entry.cell.shape == Cell.Shape.BOX and entry.label not in BUILT_IN)
    ]
    if cells or _kind(marks[0].cell.image) in (Image.Kind.FIELD, Image.Kind.SLIDE):
        return cells
    return [entry for entry in marks if entry.cell.shape == Cell.Shape.IMAGE]


def _stored(entries: Sequence[SnapshotCell], version: ModelVersion) -> dict[int, Prediction]:
    if not entries:
        return {}
    scales = {entry.cell_id: entry.microns_per_pixel for entry in entries}
    predictions = Prediction.objects.filter(
        ~CLEARED,
        cell__in=entries[0].snapshot.cells.values("cell"),
        model__feature_space=version.feature_space,
    )
    return {
        prediction.cell_id: prediction
        for prediction in predictions.defer("cytoplasm", "scores", "measurements").order_by("id")
        if prediction.cell_id in scales and scales[prediction.cell_id] in (None, prediction.microns_per_pixel)
    }


def _describe(marks: list[SnapshotCell], version: ModelVersion) -> list[Prediction]:
    model, first = versions.load(version), marks[0]
    image, scale = first.cell.image, first.microns_per_pixel
    whole = first.cell.shape == Cell.Shape.IMAGE
    if whole or scale is None:
        if image.is_slide:  # whose scale is known once a worker has planned it
            return []
        pixels = image.pixels()
        given = Scale(scale, "request") if scale else None
        seen = pipeline.assess(model, pixels, given, "cell" if image.kind == Image.Kind.CELL else None)
        if seen.scale is None or (whole and not (seen.kind == Image.Kind.CELL and len(seen.cells) == 1)):
            return []
        scale = seen.scale.microns_per_pixel
        if whole:
            return add_predictions({first.cell: seen.cells[0]}, version, scale)
    findings = describe_at(model, image, scale, marks)
    return add_predictions(dict(zip((entry.cell for entry in marks), findings, strict=True)), version, scale)
