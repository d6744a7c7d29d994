"""Importing labelled images. An import is planned first, and then exactly that plan is carried out."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO
from uuid import uuid4

from django.db import transaction

from annotations.analysis.images import add_image
from annotations.errors import Refused
from annotations.exchange.planning import plan_import
from annotations.exchange.plans import Line, NewImage, Outcome, Plan
from annotations.exchange.sources import Files, files_of
from annotations.learning.splits import keep_split
from annotations.models import Cell, Image, Review, Slide
from annotations.review import reviewing
from annotations.review.labels import add_lab_label
from annotations.review.matching import cell_at

# Wraps the writing of these lines to an image that the lab has, inside its transaction.
Around = Callable[[Image, list[Line]], AbstractContextManager[None]]


class Outdated(Refused):
    """The import would no longer do what its preview showed."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(
            "Nothing was imported, since the labels or the files have changed after the preview."
        )
        self.plan = plan


def import_labelled(
    source: Path | IO[bytes],
    *,
    reader: int,
    microns_per_pixel: float | None = None,
    preview: bool = False,
    previewed: str = "",
    hidden: Collection[int] = (),
    around: Around = lambda image, lines: nullcontext(),
) -> Plan:
    """The labels become `reader`'s reviews. `previewed` is the fingerprint of the plan that she saw."""
    files = files_of(source)
    plan = plan_import(files, reader=reader, microns_per_pixel=microns_per_pixel, hidden=hidden)
    if preview:
        return plan
    if previewed and previewed != plan.fingerprint:
        raise Outdated(plan)
    if plan.unknown_columns and not previewed:
        raise Refused(
            f"These columns are not known: {', '.join(plan.unknown_columns[:20])}. "
            "Rename or remove them, or confirm a preview to import without them."
        )
    _apply(plan, files, reader, around)
    return plan


def _apply(plan: Plan, files: Files, reader: int, around: Around) -> None:
    for name, abnormal in plan.new_labels.items():
        add_lab_label(name, abnormal)
    by_target: dict[Image | NewImage | None, list[Line]] = defaultdict(list, {n: [] for n in plan.new_images})
    for line in plan.lines:
        if line.writes:
            by_target[line.target].append(line)
    for target, lines in by_target.items():
        with transaction.atomic():  # One for each image, so that a long import never holds up diagnosis.
            if isinstance(target, NewImage):
                _write(_add(target, files[target.path]()), lines, reader)
            elif target:
                with around(target, lines):
                    _write(target, lines, reader)
    plan.applied = True


def _add(new: NewImage, data: bytes) -> Image:
    if new.split:
        keep_split(new.subject, new.split)
    slide = Slide.objects.filter(subject=new.subject, imported=True).first()
    slide = slide or Slide.objects.create(subject=new.subject, imported=True)
    return add_image(slide, data, scale=new.scale)[0]


def _write(planned: Image, lines: list[Line], reader: int) -> None:
    """Readers work on while an import runs, so each cell is checked again under the image's lock."""
    image = Image.objects.select_for_update().get(pk=planned.pk)
    reviewed = {line for line in lines if _revision_now(image, line) != line.revision}
    for line in lines:
        if image.held or image.slide_id != planned.slide_id:
            line.decide(Outcome.SKIPPED, "Its image was moved or set aside while the import ran.")
        elif line in reviewed:
            line.decide(Outcome.STALE, "It was reviewed here while the import ran.")
        else:
            line.cell = _review(image, line, reader)


def _revision_now(image: Image, line: Line) -> int:
    one, cell = line.marking, line.cell
    if cell:
        cell = Cell.objects.get(pk=cell.pk)
    elif one.shape == Cell.Shape.NUCLEUS:
        cell = cell_at(image, one.x, one.y)
    else:
        place = {"x": one.x, "y": one.y, "width": one.width, "height": one.height}
        cell = image.cells.filter(shape=one.shape, **(place if one.shape == Cell.Shape.BOX else {})).first()
    return cell.revision if cell else 0


def _review(image: Image, line: Line, reader: int) -> Cell:
    one = line.marking
    said = reviewing.Said(label=one.label, reader=reader, action=uuid4(), kind=Review.Kind.IMPORTED)
    if line.cell and not line.cell.retired:
        return reviewing.review(cells={line.cell.pk: None}, **said)[0]
    if one.shape == Cell.Shape.IMAGE:
        return reviewing.label_image(image=image, **said)
    return reviewing.add_cell(image=image, x=one.x, y=one.y, width=one.width, height=one.height, **said)
