"""What a reader does to cells. Each function checks the role, writes the audit event and re-ranks the case.

`action` is an id that the client chooses, so that a request sent twice is carried out once.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from annotations import labels, reviewing
from annotations.models import Cell, Image, LabLabel, Review
from portal.accounts.models import User
from portal.accounts.roles import READERS, Role, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.ranking import refresh_rank
from portal.celery import send
from portal.intake.tasks import describe_cells
from portal.refusals import Refused
from portal.review.sight import Sight


def label_cells(
    user: User, *, cells: Mapping[int, int | None], label: str, action: UUID, strict: bool = False
) -> list[Cell]:
    """`cells` maps each id to the revision that the reader saw. All are labelled, or none."""
    require(user, *READERS)
    with _deciding(user, "cells.labelled", Image.objects.filter(cells__in=list(cells)), action) as blind:
        return reviewing.review(
            cells=cells,
            label=label,
            reader=user.pk,
            action=action,
            suggestion_visible=not blind,
            strict=strict,
        )


def add_cell(
    user: User, *, image: Image, x: int, y: int, label: str, action: UUID, width: int = 0, height: int = 0
) -> Cell:
    """Mark a missed nucleus, or with a width and a height, box a clump or an organism around that centre."""
    require(user, *READERS)
    with _deciding(user, "cell.added", Image.objects.filter(pk=image.pk), action) as blind:
        place: dict[str, Any] = {"x": x, "y": y, "width": width, "height": height}
        cell = reviewing.add_cell(
            image=image, label=label, reader=user.pk, action=action, suggestion_visible=not blind, **place
        )
        if cell.shape == Cell.Shape.NUCLEUS:
            send(describe_cells, image.pk)
        return cell


def label_image(
    user: User, *, image: Image, label: str, action: UUID, revision: int | None = None, strict: bool = False
) -> Cell:
    require(user, *READERS)
    with _deciding(user, "image.labelled", Image.objects.filter(pk=image.pk), action) as blind:
        return reviewing.label_image(
            image=image,
            label=label,
            reader=user.pk,
            action=action,
            revision=revision,
            strict=strict,
            suggestion_visible=not blind,
        )


def undo(user: User, *, undone: UUID, action: UUID) -> list[Cell]:
    require(user, *READERS)
    images = Image.objects.filter(cells__reviews__action=undone, cells__reviews__reader=user.pk)
    with _deciding(user, "review.undone", images, action):
        return reviewing.undo(undone=undone, reader=user.pk, action=action)


def settle(
    user: User, *, cell: Cell, label: str, action: UUID, revision: int | None = None, strict: bool = False
) -> Cell:
    require(user, Role.PATHOLOGIST)
    with _deciding(user, "cell.settled", Image.objects.filter(pk=cell.image_id), action) as blind:
        if blind:
            raise Refused("You are reading this case blind. Its cells can be settled afterwards.")
        return reviewing.settle(
            cell_id=cell.pk,
            revision=revision,
            label=label,
            reader=user.pk,
            action=action,
            suggestion_visible=True,
            strict=strict,
        )


@transaction.atomic
def add_label(user: User, *, name: str, abnormal: bool) -> LabLabel:
    require(user, Role.ADMIN, Role.PATHOLOGIST)
    label = labels.add_lab_label(name, abnormal)
    record(user, "label.added", label, name=label.name, abnormal=abnormal)
    return label


@contextmanager
def _deciding(user: User, event: str, images: QuerySet[Image], action: UUID) -> Iterator[bool]:
    """Holds the cases' row locks, as signing does, and says whether the reader is reading blind."""
    with transaction.atomic():
        touched = Case.objects.filter(pk__in=images.values("slide__case_link__case"))
        cases = list(touched.select_for_update().order_by("pk"))
        image_ids = set(images.values_list("pk", flat=True))
        blind = Sight(user).blind_among(image_ids)
        if blind and blind != image_ids:
            raise Refused("Label the cells of a blind read apart from other cases' cells.")
        reviews = Review.objects.filter(action=action)
        repeated = reviews.exists()
        yield bool(blind)
        if repeated:
            return
        for case in [*cases, None]:  # imported images have no case
            own = reviews.filter(cell__image__slide__case_link__case=case)
            if given := dict(own.values_list("cell", "label")):
                record(user, event, case, cells=sorted(given), label=max(given.values()))
        for case in cases:
            refresh_rank(case)
