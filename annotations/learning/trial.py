"""Trying the live model and a candidate on a snapshot's validation patients, for the gate to judge."""

from collections.abc import Collection
from itertools import groupby
from typing import Any, cast

import numpy as np

from annotations.analysis import versions
from annotations.analysis.findings import pair_up
from annotations.analysis.parts import parts_of
from annotations.learning import gate
from annotations.learning.case_gate import compare_cases
from annotations.learning.cases import known_cases
from annotations.learning.examples import Example, examples, features_of
from annotations.learning.scorecard import Calls
from annotations.models import Cell, ModelVersion, Snapshot, SnapshotCell, Study, TrainingRun
from annotations.models.learning import Split
from annotations.review.labels import abnormal_labels
from diagnosis import methods, pipeline
from diagnosis.cells.matching import points_of
from diagnosis.evaluation.validation import validate
from diagnosis.labels import NOT_A_CELL
from diagnosis.progress import Progress, between, tracked
from diagnosis.results import Kind, Scale


def study(version: ModelVersion, snapshot: Snapshot, progress: Progress) -> dict[str, Any]:
    """A model's figures on the snapshot's validation cases. They are stored, if there is any such case."""
    if known := Study.objects.filter(model=version, snapshot=snapshot).first():
        return known.figures
    model, cases = versions.load(version), list(snapshot.cases.filter(split=Split.VALIDATION).order_by("id"))
    figures = validate(model, known_cases(cases, model, progress)) | {"model": version.name}
    if cases:
        Study.objects.get_or_create(model=version, snapshot=snapshot, defaults={"figures": figures})
    return figures


def try_both(
    run: TrainingRun, entries: list[SnapshotCell], candidate: ModelVersion, progress: Progress
) -> dict[str, Any]:
    live, abnormal = run.baseline, abnormal_labels()
    by_case = compare_cases(
        study(live, run.snapshot, between(progress, 0, 0.2)),
        study(candidate, run.snapshot, between(progress, 0.2, 0.5)),
        learnt_from_results=candidate.card.get("results", {}).get("learnt", False),
    )
    progress = between(progress, 0.5, 1)
    held_out = [entry for entry in entries if entry.split == Split.VALIDATION and entry.label != NOT_A_CELL]
    cells = examples(held_out, live, between(progress, 0, 0.1))
    again = examples([cell.entry for cell in cells], candidate, between(progress, 0.1, 0.4))
    lost_by_live, lost_by_candidate = set[int](), set[int]()
    # Any other run keeps the detector, so both would lose the same cells.
    if run.kind != TrainingRun.Kind.REFIT and run.method == methods.DEFAULT:
        lost_by_live = _not_found(live, cells, abnormal, between(progress, 0.4, 0.7))
        lost_by_candidate = _not_found(candidate, cells, abnormal, between(progress, 0.7, 1))
    validation = gate.Validation(
        cells=[cell.entry.cell_id for cell in cells],
        labels=[cell.entry.label for cell in cells],
        patients=[str(cell.entry.subject) for cell in cells],
        drawn=run.snapshot.cells.filter(cell__image__slide__drawn=True).exists(),
    )
    before = _calls(live, cells, cells, lost_by_live)
    after = _calls(candidate, again, cells, lost_by_candidate)
    return gate.compare(validation, before, after, abnormal, candidate.unlearnt, by_case)


def _not_found(
    version: ModelVersion, cells: list[Example], abnormal: Collection[str], progress: Progress
) -> set[int]:
    """The abnormal cells that this model's detector passes over, and that no reader would be shown."""
    wanted = [
        one for one in cells if one.entry.label in abnormal and one.entry.cell.shape == Cell.Shape.NUCLEUS
    ]
    parts = [
        part
        for image, same in groupby(wanted, lambda one: one.entry.cell.image)
        for part in parts_of(image, same)
    ]
    lost = set()
    for part, marks in tracked(parts, "Comparing the detectors", progress):
        scale = marks[0].prediction.microns_per_pixel
        kind = "field" if part.image.is_slide else cast(Kind | None, part.image.kind or None)
        seen = pipeline.assess(versions.load(version), part.pixels(), Scale(scale, "request"), kind)
        marked = [mark.entry.cell for mark in marks]
        found = pair_up(marked, points_of(seen.cells) + (part.box.left, part.box.top), scale).values()
        lost |= {cell.pk for cell in set(marked) - set(found)}
    return lost


def _calls(version: ModelVersion, measured: list[Example], cells: list[Example], lost: set[int]) -> Calls:
    """What a model says of each cell. One that it did not find, or could not measure, is "not a cell"."""
    places = {cell.entry.cell_id: index for index, cell in enumerate(cells)}
    labels = np.full(len(cells), NOT_A_CELL, dtype=object)
    abnormal, uncertain = np.zeros(len(cells)), np.zeros(len(cells), dtype=bool)
    if measured:
        predictions = versions.load(version).predict(features_of(measured))
        rows = [places[cell.entry.cell_id] for cell in measured]
        labels[rows], abnormal[rows], uncertain[rows] = (
            predictions.labels,
            predictions.abnormal,
            predictions.uncertain,
        )
    for cell_id in lost:
        labels[places[cell_id]], uncertain[places[cell_id]] = NOT_A_CELL, False
    return Calls([str(label) for label in labels], abnormal, uncertain)
