"""What a reader does to cells. Each function checks the role, writes the audit event and re-ranks the case.

`action` is an id that the client chooses, so that a request sent twice is carried out once.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from annotations.analysis.describing import cleared_cells
from annotations.models import Cell, Image, LabLabel, Review
from annotations.review import labels, reviewing
from portal.accessioning.ranking import refresh_rank
from portal.accounts.models import User
from portal.accounts.roles import READERS, STAFF, Role, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.celery import send
from portal.intake.tasks import describe_cells, measure_cell
from portal.refusals import Refused
from portal.review.visibility import Visibility


def label_cells(user: User, *, cells: Mapping[int, int | None], action: UUID, **given: Any) -> list[Cell]:
    """`cells` maps each id to the revision that the reader saw. All are labelled, or none."""
    with _deciding(user, "cells.labelled", Image.objects.filter(cells__in=list(cells)), action) as said:
        return reviewing.review(cells=cells, **said, **given)


def add_cell(user: User, *, image: Image, action: UUID, **given: Any) -> Cell:
    with _deciding(user, "cell.added", Image.objects.filter(pk=image.pk), action) as said:
        cell = reviewing.add_cell(image=image, **said, **given)
        if cell.shape == Cell.Shape.NUCLEUS:
            send(describe_cells, image.pk)
        return cell


def ask_to_measure(user: User, cell: Cell) -> None:
    """Nobody has decided anything, so there is no audit event."""
    require(user, *STAFF)
    if cleared_cells().filter(pk=cell.pk).exists():
        send(measure_cell, cell.pk)


def label_image(user: User, *, image: Image, action: UUID, **given: Any) -> Cell:
    with _deciding(user, "image.labelled", Image.objects.filter(pk=image.pk), action) as said:
        return reviewing.label_image(image=image, **said, **given)


def undo(user: User, *, undone: UUID, action: UUID) -> list[Cell]:
    images = Image.objects.filter(cells__reviews__action=undone, cells__reviews__reader=user.pk)
    with _deciding(user, "review.undone", images, action):
        return reviewing.undo(undone=undone, reader=user.pk, action=action)


def settle(user: User, *, cell: Cell, action: UUID, revision: int | None = None, **given: Any) -> Cell:
    require(user, Role.PATHOLOGIST)
    with _deciding(user, "cell.settled", Image.objects.filter(pk=cell.image_id), action) as said:
        if not said["suggestion_visible"]:
            raise Refused("You are reading this case blind. Its cells can be settled afterwards.")
        return reviewing.settle(cell_id=cell.pk, revision=revision, **said, **given)


@transaction.atomic
def add_label(user: User, *, name: str, abnormal: bool) -> LabLabel:
    require(user, Role.ADMIN, Role.PATHOLOGIST)
    label = labels.add_lab_label(name, abnormal)
    record(user, "label.added", label, name=label.name, abnormal=abnormal)
    return label


@contextmanager
def _deciding(user: User, event: str, images: QuerySet[Image], action: UUID) -> Iterator[dict[str, Any]]:
    """Holds the cases' row locks, as signing does. Gives who is reviewing, and whether she reads blind."""
    require(user, *READERS)
    with transaction.atomic():
        touched = Case.objects.filter(pk__in=images.values("slide__case_link__case"))
        cases = list(touched.select_for_update().order_by("pk"))
        image_ids = set(images.values_list("pk", flat=True))
        blind = Visibility(user).blind_among(image_ids)
        if blind and blind != image_ids:
            raise Refused("Label the cells of a blind read apart from other cases' cells.")
        reviews = Review.objects.filter(action=action)
        repeated = reviews.exists()
        yield {"reader": user.pk, "action": action, "suggestion_visible": not blind}
        if repeated:
            return
        for case in [*cases, None]:  # imported images have no case
            own = reviews.filter(cell__image__slide__case_link__case=case)
            if given := dict(own.values_list("cell", "label")):
                record(user, event, case, cells=sorted(given), label=max(given.values()))
        for case in cases:
            refresh_rank(case)
