"""What readers do to cells. Each action has an id from its client, and sending it twice does it once."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NotRequired, TypedDict, Unpack
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from annotations.errors import Refused, Stale
from annotations.models import Cell, Image, Review
from annotations.review.labels import UNSURE, abnormal_labels, reader_labels
from annotations.review.matching import cell_at
from annotations.review.opinions import current_reviews, derive, histories

MAX_CELLS_AT_ONCE = 1000
REUSED = "That action id has been used for something else."


class Said(TypedDict):
    """What every review has. `action` is the client's id for it."""

    label: str
    reader: int
    action: UUID
    suggestion_visible: NotRequired[bool]
    kind: NotRequired[str]


@transaction.atomic
def review(*, cells: Mapping[int, int | None], strict: bool = False, **said: Unpack[Said]) -> list[Cell]:
    """Label all of these cells or none. Each id maps to the revision the reader saw, or to None for any.

    A colleague's review since then is a clash. If `strict`, so is the reader's own from another window.
    """
    if not 0 < len(cells) <= MAX_CELLS_AT_ONCE:
        raise Refused(f"Label from 1 to {MAX_CELLS_AT_ONCE} cells at once.")
    _check_label(said["label"])
    targets, reader = _lock_cells(cells), said["reader"]
    if repeated := _already_done(said):
        if set(repeated) != set(targets):
            raise Refused(REUSED)
        return repeated
    reviews = histories(targets)

    def clashes(cell: Cell) -> bool:
        # A blind reader sees, and so counts, only her own reviews.
        known = [
            one for one in reviews[cell.pk] if said.get("suggestion_visible", True) or one.reader == reader
        ]
        seen = cells[cell.pk]
        return seen is not None and any(strict or later.reader != reader for later in known[seen:])

    if stale := [cell.pk for cell in targets if clashes(cell)]:
        raise Stale(stale)
    return _append(targets, said)


@transaction.atomic
def add_cell(*, image: Image, x: int, y: int, width: int = 0, height: int = 0, **said: Unpack[Said]) -> Cell:
    """Mark a missed nucleus, or with a width and height, box a clump or an organism around that centre.

    A nucleus that is a cell already gets the label, beside any other reader's.
    """
    _check_label(said["label"])
    check_place(image, x, y, width, height)
    _lock_images([image.pk])
    if repeated := _already_done(said):
        if repeated[0].image_id != image.pk:
            raise Refused(REUSED)
        return repeated[0]
    new = Cell(image=image, shape=Cell.Shape.BOX if width else Cell.Shape.NUCLEUS, width=width, height=height)
    cell = new if width else cell_at(image, x, y) or new
    if cell is new or cell.retired:
        cell.x, cell.y, cell.added = x, y, True
        cell.show(None)
        cell.save()
    return _append([cell], said)[0]


@transaction.atomic
def label_image(*, image: Image, revision: int | None = None, **said: Any) -> Cell:
    _lock_images([image.pk])
    whole = {"x": image.width // 2, "y": image.height // 2, "width": image.width, "height": image.height}
    mark, _ = image.cells.get_or_create(shape=Cell.Shape.IMAGE, defaults={"added": True, **whole})
    return review(cells={mark.pk: revision}, **said)[0]


@transaction.atomic
def undo(*, undone: UUID, reader: int, action: UUID) -> list[Cell]:
    """Take back one of the reader's own actions. The review stays on record, with its undoing."""
    reviews = Review.objects.filter(action=undone, reader=reader).exclude(kind=Review.Kind.UNDO)
    if not (cell_ids := list(reviews.values_list("cell", flat=True))):
        raise Refused("You have no such review to undo.")
    cells = _lock_cells(cell_ids)
    if remaining := list(reviews.filter(undone_by=None)):
        if Review.objects.filter(action=action).exists():
            raise Refused(REUSED)
        undoing = partial(Review, reader=reader, kind=Review.Kind.UNDO, action=action)
        Review.objects.bulk_create(
            undoing(cell_id=one.cell_id, undoes=one, suggestion_visible=one.suggestion_visible)
            for one in remaining
        )
        _rederive(cells)
    return cells


def settle(*, cell_id: int, revision: int | None, **said: Any) -> Cell:
    """A pathologist's last word on an unsure or disputed cell. It replaces the opinions so far."""
    if said["label"] == UNSURE:
        raise Refused("Settling a cell needs a definite label.")
    return review(cells={cell_id: revision}, kind=Review.Kind.SETTLEMENT, **said)[0]


def unsettled(images: QuerySet[Image] | None = None) -> QuerySet[Cell]:
    cells = Cell.objects.filter(state__in=(Cell.State.UNSURE, Cell.State.DISPUTED), image__held=False)
    if images is not None:
        cells = cells.filter(image__in=images)
    return cells.select_related("image", "prediction__model").prefetch_related("reviews").order_by("id")


def opinions(cell: Cell) -> list[Review]:
    return current_reviews(list(cell.reviews.all()))


def check_place(image: Image, x: int, y: int, width: int, height: int) -> None:
    if not (0 <= x < image.width and 0 <= y < image.height):
        raise Refused(
            f"The point ({x}, {y}) is outside the image, which is {image.width} by {image.height} pixels."
        )
    if (width or height) and not (0 < width <= image.width and 0 < height <= image.height):
        raise Refused("A box needs a width and a height, neither larger than the image.")


def _check_label(label: str) -> None:
    if label not in (known := reader_labels()):
        raise Refused(f"The label must be one of: {', '.join(known)}.")


def _lock_images(ids: Iterable[Any]) -> None:
    # Re-analysis takes the same lock, so it can never drop a cell that is being reviewed.
    held = Image.objects.select_for_update().filter(pk__in=ids).order_by("pk").values_list("held", flat=True)
    if any(list(held)):
        raise Refused("The image is held. An admin must release it first.")


def _lock_cells(ids: Iterable[int]) -> list[Cell]:
    wanted = set(ids)
    found = Cell.objects.filter(pk__in=wanted)
    _lock_images(found.values("image"))
    cells = list(found.select_related("image", "prediction__model").order_by("pk"))
    if len(cells) != len(wanted):
        raise Refused("There is no such cell.")
    return cells


def _already_done(said: Said) -> list[Cell]:
    done = Review.objects.filter(action=said["action"]).select_related(
        "cell__image", "cell__prediction__model"
    )
    if any((earlier.reader, earlier.label) != (said["reader"], said["label"]) for earlier in done):
        raise Refused(REUSED)
    return [earlier.cell for earlier in done]


def _append(cells: list[Cell], said: Said) -> list[Cell]:
    facts = {"suggestion_visible": True, **said}
    Review.objects.bulk_create(Review(cell=cell, prediction_id=cell.prediction_id, **facts) for cell in cells)
    _rederive(cells)
    return cells


def _rederive(cells: Sequence[Cell]) -> None:
    reviews, abnormal = histories(cells), abnormal_labels()
    for cell in cells:
        derive(cell, reviews[cell.pk], abnormal)
        cell.retired = cell.added and cell.state == Cell.State.UNREVIEWED
    Cell.objects.bulk_update(cells, ["state", "label", "worst_label", "revision", "retired"])
