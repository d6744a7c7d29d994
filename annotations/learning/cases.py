"""A snapshot's cases as one model sees them. Cells are found once for each set of networks, and reused."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from annotations.analysis.company import given_scale, shared_look
from annotations.analysis.features import stored_features, vector
from annotations.analysis.scans import scan_of
from annotations.models import Analysis, Cell, FoundCells, Image, Prediction, SnapshotCase, SnapshotCell
from annotations.review.labels import abnormal_labels
from diagnosis import pipeline
from diagnosis.cases.known import ImageCells, KnownCase, with_stand_ins
from diagnosis.cells.matching import match, points_of
from diagnosis.labels import ABNORMAL, UNGRADED
from diagnosis.model.folder import Model
from diagnosis.progress import Progress, tracked
from diagnosis.results import Kind
from diagnosis.slides.regions import SAME_NUCLEUS_MICRONS
from diagnosis.slides.whole import assess_slide


def known_cases(entries: Sequence[SnapshotCase], model: Model, progress: Progress) -> Iterator[KnownCase]:
    """One at a time, since a slide's features take tens of megabytes."""
    marks, abnormal = defaultdict(list), abnormal_labels()
    for mark in entries[0].snapshot.cells.select_related("cell") if entries else ():
        marks[mark.cell.image_id].append(mark)
    for entry in tracked(entries, "Reading the cases", progress):
        images = list(Image.objects.filter(pk__in=entry.image_ids).select_related("analysis__model"))
        found = [
            replace(cells, labels=_labels(cells, image, marks[image.pk], abnormal))
            for image in images
            if (cells := cells_of(image, model))
        ]
        marked = any(mark.label in abnormal for image in images for mark in marks[image.pk])
        unjudged = entry.left_out + len(images) - len(found)
        yield KnownCase(str(entry.reference), str(entry.subject), entry.result, found, unjudged, marked)


def cells_of(image: Image, model: Model) -> ImageCells | None:
    """None if this model cannot judge the image."""
    analysis = image.analysis
    if analysis is None or analysis.status in (Analysis.Status.QUEUED, Analysis.Status.FAILED):
        return None
    if analysis.bag and analysis.model and analysis.model.feature_space == model.feature_space:
        return _from_predictions(analysis)
    key = {"analysis": analysis, "feature_space": model.feature_space}
    if not (kept := FoundCells.objects.filter(**key).first()):
        kept, _ = FoundCells.objects.get_or_create(**key, defaults={"arrays": _packed(_find(image, model))})
    if not kept.arrays:
        return None
    with np.load(io.BytesIO(kept.arrays)) as file:
        return ImageCells(file["features"], file["cell_probability"], file["points"], str(file["withheld"]))


def _from_predictions(analysis: Analysis) -> ImageCells:
    assert analysis.bag and analysis.model
    rows = Prediction.objects.filter(analysis=analysis).order_by("id")
    cells, stored, abnormal, chances, x, y = zip(
        *rows.values_list("cell", "features", "abnormal", "cell_probability", "cell__x", "cell__y"),
        strict=True,
    )
    features = dict(zip(cells, map(vector, stored), strict=True))
    # A reader's label is about the cell itself, so a cleared one that has been measured since gives its own.
    if cleared := {cell for cell, row in features.items() if not len(row)}:
        touched = Cell.objects.touched().filter(image=analysis.image_id).values_list("pk", flat=True)
        features |= stored_features(cleared.intersection(touched), analysis.model.feature_space)
    return ImageCells(
        with_stand_ins(list(features.values()), abnormal),
        np.array(chances),
        np.column_stack([x, y]),
        analysis.bag["withheld"],
    )


def _find(image: Image, model: Model) -> ImageCells | None:
    if image.is_slide:
        with scan_of(image) as scan:
            slide = assess_slide(model, scan, given_scale(image))
        cells, bag = slide.cells, slide.outcome.bag
    else:
        kind, company = cast(Kind | None, image.kind or None), partial(shared_look, image, model)
        picture = pipeline.assess(model, image.pixels(), given_scale(image), kind, company)
        cells, bag = picture.cells, picture.bag
    return ImageCells.of(cells, bag) if bag else None


def _packed(cells: ImageCells | None) -> bytes:
    file = io.BytesIO()
    if cells:
        np.savez(
            file,
            features=cells.features,
            cell_probability=cells.cell_probability,
            points=cells.points,
            withheld=cells.withheld,
        )
    return file.getvalue()


def _labels(
    cells: ImageCells, image: Image, marks: list[SnapshotCell], abnormal: Sequence[str] | set[str]
) -> dict[int, str]:
    marks = [mark for mark in marks if mark.cell.shape == Cell.Shape.NUCLEUS]
    if not (marks and image.microns_per_pixel):
        return {}
    rows = match(points_of(marks), cells.points, SAME_NUCLEUS_MICRONS / image.microns_per_pixel)
    return {
        int(row): UNGRADED if mark.label in abnormal and mark.label not in ABNORMAL else mark.label
        for mark, row in zip(marks, rows, strict=True)
        if row >= 0
    }
