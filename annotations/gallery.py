"""The ranked gallery. It opens with a bounded set of the worst cells, and gives the rest on request.

A cell's row and place come from the model alone, so tiles stay put while they are being reviewed.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Case, Count, Exists, F, OuterRef, QuerySet, Value, When, Window
from django.db.models.functions import RowNumber

from annotations.errors import Refused
from annotations.labels import abnormal_labels
from annotations.models import Cell, Image, Prediction, Review
from annotations.opinions import derive, histories

ADDED = "added"
BLIND = "all"
TITLES: dict[str, str] = {**dict(Prediction.Row.choices), ADDED: "Added by readers", BLIND: "Cells"}
OPENING: dict[str, int] = {
    Prediction.Row.HIGH: 24,
    Prediction.Row.LOW: 24,
    Prediction.Row.OTHER: 12,
    Prediction.Row.UNCERTAIN: 12,
    Prediction.Row.NORMAL: 12,
    ADDED: 48,
}
BLIND_OPENING = 36  # the same for every case, or its length would tell how much the model flagged
MUST_REVIEW = (Prediction.Row.HIGH, Prediction.Row.LOW, Prediction.Row.OTHER, Prediction.Row.UNCERTAIN)
WORST_FIRST = (F("prediction__abnormal").desc(), F("id").asc())


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    total: int
    cells: list[Cell]


@dataclass(frozen=True)
class Gallery:
    rows: list[Row]
    to_review: list[Cell]  # the flagged and uncertain cells of the opening set; if blind, all of it

    @property
    def unreviewed(self) -> list[Cell]:
        return [cell for cell in self.to_review if cell.state == Cell.State.UNREVIEWED]


def gallery(images: QuerySet[Image], blind_reader: int | None = None) -> Gallery:
    """Rows that have cells, gravest first. A blind reader gets the worst cells in one unranked row."""
    totals = dict(_found(images).order_by().values_list("prediction__row").annotate(Count("id")))
    if blind_reader is None:
        opening = _opening(images)
        rows = [
            Row(key, TITLES[key], totals.get(key, 0), [cell for cell in opening if _row_of(cell) == key])
            for key in Prediction.Row.values
        ]
        to_review = [cell for row in rows if row.key in MUST_REVIEW for cell in row.cells]
    else:
        to_review = as_seen_by(_blind_opening(images), blind_reader)
        rows = [Row(BLIND, TITLES[BLIND], sum(totals.values()), to_review)]
    added = _added(images, blind_reader)
    rows.append(Row(ADDED, TITLES[ADDED], added.count(), _seen(added[: OPENING[ADDED]], blind_reader)))
    return Gallery([row for row in rows if row.total], to_review)


def more(
    images: QuerySet[Image], row_key: str, offset: int, limit: int, blind_reader: int | None = None
) -> list[Cell]:
    """A stretch of one row. Offsets count from the row's start, so its opening cells come first."""
    if row_key == ADDED:
        return _seen(_added(images, blind_reader)[offset : offset + limit], blind_reader)
    if blind_reader is None and row_key in Prediction.Row.values:
        return list(
            _found(images).filter(prediction__row=row_key).order_by(*WORST_FIRST)[offset : offset + limit]
        )
    if blind_reader is None or row_key != BLIND:
        raise Refused("The gallery has no such row.")
    opening = _blind_opening(images)
    cells = opening[offset : offset + limit]
    start = max(offset - len(opening), 0)
    rest = _found(images).exclude(pk__in=[cell.pk for cell in opening]).order_by("image", "y", "x", "id")
    return as_seen_by([*cells, *rest[start : start + limit - len(cells)]], blind_reader)


def confirmed_abnormal(images: QuerySet[Image], blind_reader: int | None = None) -> list[Cell]:
    """Cells, boxes and whole images that some reader's standing opinion calls abnormal."""
    abnormal = abnormal_labels()
    if blind_reader is None:
        return list(_cells(images).filter(worst_label__in=abnormal).order_by("id"))
    own = as_seen_by(_cells(images).filter(_reviewed_by(blind_reader)).order_by("id"), blind_reader)
    return [cell for cell in own if cell.worst_label in abnormal]


def as_seen_by(cells: Iterable[Cell], reader: int) -> list[Cell]:
    """Blind cells in memory, leaving only this reader's own opinions. They must not be saved afterwards."""
    cells = list(cells)
    reviews, abnormal = histories(cells), abnormal_labels()
    for cell in cells:
        derive(cell, [review for review in reviews[cell.pk] if review.reader == reader], abnormal)
        cell.prediction = None
    return cells


def _cells(images: QuerySet[Image]) -> QuerySet[Cell]:
    cells = Cell.objects.filter(image__in=images.filter(held=False), retired=False)
    return cells.select_related("image", "prediction__model").defer(
        "prediction__features", "prediction__model__card"
    )


def _found(images: QuerySet[Image]) -> QuerySet[Cell]:
    return _cells(images).filter(added=False, prediction__isnull=False)


def _added(images: QuerySet[Image], blind_reader: int | None) -> QuerySet[Cell]:
    cells = _cells(images).filter(added=True).order_by("id")
    return cells if blind_reader is None else cells.filter(_reviewed_by(blind_reader))


def _opening(images: QuerySet[Image]) -> list[Cell]:
    places = _found(images).annotate(
        place=Window(RowNumber(), partition_by="prediction__row", order_by=WORST_FIRST),
        bound=Case(*(When(prediction__row=key, then=Value(bound)) for key, bound in OPENING.items())),
    )
    ids = list(places.filter(place__lte=F("bound")).values_list("id", flat=True))
    return list(_cells(images).filter(pk__in=ids).order_by(*WORST_FIRST))


def _blind_opening(images: QuerySet[Image]) -> list[Cell]:
    """The worst of each flagged row in turn, so that no row crowds out another, and then normal cells."""
    places = _found(images).annotate(
        place=Window(RowNumber(), partition_by="prediction__row", order_by=WORST_FIRST),
        normal=Case(When(prediction__row=Prediction.Row.NORMAL, then=Value(1)), default=Value(0)),
    )
    ids = list(places.order_by("normal", "place", *WORST_FIRST).values_list("id", flat=True)[:BLIND_OPENING])
    return sorted(_cells(images).filter(pk__in=ids), key=_shuffled)


def _reviewed_by(reader: int) -> Exists:
    standing = Review.objects.filter(cell=OuterRef("pk"), reader=reader, undoes=None, undone_by=None)
    return Exists(standing)


def _seen(cells: Iterable[Cell], blind_reader: int | None) -> list[Cell]:
    return list(cells) if blind_reader is None else as_seen_by(cells, blind_reader)


def _row_of(cell: Cell) -> str | None:
    return cell.prediction.row if cell.prediction else None


def _shuffled(cell: Cell) -> bytes:
    return hashlib.sha256(f"{cell.image.sha256} {cell.x} {cell.y}".encode()).digest()
