"""The ranked gallery. It opens with a bounded set of the worst cells, and gives the rest on request.

A cell's row and place come from the model alone, so tiles stay put while they are being reviewed.
"""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet

from annotations.errors import Refused
from annotations.models import Cell, Image, Prediction, Review
from annotations.review.counting import Total, up_to
from annotations.review.labels import abnormal_labels
from annotations.review.opinions import derive, histories
from annotations.review.ranked import Ranking
from diagnosis.labels import HIGH_GRADE

PICKED = "labelled"
ADDED = "added"
BLIND = "all"
TITLES: dict[str, str] = {
    **dict(Prediction.Row.choices),
    PICKED: "Picked out by a reader",
    ADDED: "Added by readers",
    BLIND: "Cells",
}
OPENING: dict[str, int] = {
    PICKED: 48,
    Prediction.Row.HIGH: 24,
    Prediction.Row.LOW: 24,
    Prediction.Row.OTHER: 12,
    Prediction.Row.UNCERTAIN: 12,
    Prediction.Row.NORMAL: 12,
    BLIND: 36,  # the same for every case, or its length would tell how much the model flagged
    ADDED: 48,
}
MUST_REVIEW = (Prediction.Row.HIGH, Prediction.Row.LOW, Prediction.Row.OTHER, Prediction.Row.UNCERTAIN)
COUNTED = 1000  # a row's total stops here; the row itself does not


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    total: int
    cells: list[Cell]
    exact: bool = True  # if not, there are more than `total`


@dataclass(frozen=True)
class Gallery:
    rows: list[Row]
    to_review: list[Cell]  # the flagged and uncertain cells of the opening set; if blind, all of it

    @property
    def unreviewed(self) -> list[Cell]:
        return [cell for cell in self.to_review if cell.state == Cell.State.UNREVIEWED]


def gallery(images: QuerySet[Image], blind_reader: int | None = None) -> Gallery:
    """Rows that have cells, gravest first. A blind reader gets the worst cells in one unranked row."""
    listed = _opening_rows(Ranking(images), blind_reader)
    opening = {key: ids[: OPENING[key]] for key, (ids, _) in listed.items()}
    cells = {cell.pk: cell for cell in _fetch([pk for ids in opening.values() for pk in ids], blind_reader)}
    rows = [
        Row(key, TITLES[key], total.number, _laid_out(key, [cells[pk] for pk in opening[key]]), total.exact)
        for key, (_, total) in listed.items()
        if total.number
    ]
    return Gallery(rows, [cell for row in rows if row.key in (*MUST_REVIEW, BLIND) for cell in row.cells])


def more(
    images: QuerySet[Image], row_key: str, offset: int, limit: int, blind_reader: int | None = None
) -> list[Cell]:
    """A stretch of one row. Offsets count from the row's start, so its opening cells come first."""
    ranking, end = Ranking(images), offset + limit
    if blind_reader is None and row_key in Prediction.Row.values:
        return _fetch(ranking.worst(row_key, end)[offset:], None)
    if row_key not in (listed := _opening_rows(ranking, blind_reader)):
        raise Refused("The gallery has no such row.")
    ids, _ = listed[row_key]
    if row_key != BLIND:
        return _fetch(ids[offset:end], blind_reader)
    opening = _laid_out(BLIND, _fetch(ids, blind_reader))[offset:end]
    rest = ranking.by_place().exclude(pk__in=ids)[max(offset - len(ids), 0) : max(end - len(ids), 0)]
    return [*opening, *_fetch(list(rest), blind_reader)]


def reviewed_cells(images: Iterable[int] | QuerySet[Image], blind_reader: int | None = None) -> list[Cell]:
    """Cells, boxes and whole images on which an opinion stands: for a blind reader, their own."""
    cells = Cell.objects.touched().filter(image__in=images, image__held=False).order_by("id")
    if blind_reader is None:
        return list(cells.exclude(label=""))
    return as_seen_by(cells.filter(_reviewed_by(blind_reader)), blind_reader)


def confirmed_abnormal(images: QuerySet[Image], blind_reader: int | None = None) -> list[Cell]:
    """Those that some reader's standing opinion calls abnormal."""
    abnormal = abnormal_labels()
    return [cell for cell in reviewed_cells(images, blind_reader) if cell.worst_label in abnormal]


def as_seen_by(cells: Iterable[Cell], reader: int) -> list[Cell]:
    """Blind cells in memory, leaving only this reader's own opinions. They must not be saved afterwards."""
    if not (cells := list(cells)):
        return []
    reviews, abnormal = histories(cells), abnormal_labels()
    for cell in cells:
        derive(cell, [review for review in reviews[cell.pk] if review.reader == reader], abnormal)
        cell.show(None)
    return cells


def _opening_rows(ranking: Ranking, blind_reader: int | None) -> dict[str, tuple[list[int], Total]]:
    """Each row's first ids, and its total."""
    worst = {row: ranking.worst(row, COUNTED + 1) for row in Prediction.Row.values}
    if blind_reader is None:
        rows = {row: (ids[: OPENING[row]], up_to(COUNTED, len(ids))) for row, ids in worst.items()}
    else:
        rows = {BLIND: (_blind_opening(worst), up_to(COUNTED, sum(map(len, worst.values()))))}
    added = _added(ranking, blind_reader)
    shown = {pk for ids, _ in rows.values() for pk in ids} | set(added[: OPENING[ADDED]])
    picked = _picked_out(ranking, shown, blind_reader)
    return {PICKED: (picked, Total(len(picked))), **rows, ADDED: (added, Total(len(added)))}


def _blind_opening(worst: dict[str, list[int]]) -> list[int]:
    """The worst of each flagged row in turn, so that no row crowds out another, and then normal cells."""
    most = OPENING[BLIND]
    flagged = [pk for place in range(most) for row in MUST_REVIEW for pk in worst[row][place : place + 1]]
    return [*flagged, *worst[Prediction.Row.NORMAL][:most]][:most]


def _added(ranking: Ranking, blind_reader: int | None) -> list[int]:
    cells = Cell.objects.touched().filter(image__in=ranking.image_ids, added=True, retired=False)
    if blind_reader is not None:
        cells = cells.filter(_reviewed_by(blind_reader))
    return sorted(cells.values_list("id", flat=True))


def _picked_out(ranking: Ranking, shown: Collection[int], blind_reader: int | None) -> list[int]:
    """What a reader picked out must meet the next reader's eye, however low the model ranked it."""
    abnormal = abnormal_labels()
    unsettled = (Cell.State.UNSURE, Cell.State.DISPUTED) if blind_reader is None else ()
    picked = [
        (cell.worst_label not in HIGH_GRADE, cell.worst_label not in abnormal, cell.pk)
        for cell in reviewed_cells(ranking.image_ids, blind_reader)
        if (cell.worst_label in abnormal or cell.state in unsettled) and cell.shape != Cell.Shape.IMAGE
    ]
    return [pk for _, _, pk in sorted(picked) if pk not in shown]


def _fetch(ids: list[int], blind_reader: int | None) -> list[Cell]:
    cells = Cell.objects.with_predictions().select_related("image").in_bulk(ids)
    in_order = [cells[pk] for pk in dict.fromkeys(ids)]
    return in_order if blind_reader is None else as_seen_by(in_order, blind_reader)


def _reviewed_by(reader: int) -> Exists:
    current_reviews = Review.objects.filter(cell=OuterRef("pk"), reader=reader, undoes=None, undone_by=None)
    return Exists(current_reviews)


def _laid_out(row_key: str, cells: list[Cell]) -> list[Cell]:
    return sorted(cells, key=_shuffled) if row_key == BLIND else cells


def _shuffled(cell: Cell) -> bytes:
    return hashlib.sha256(f"{cell.image.sha256} {cell.x} {cell.y}".encode()).digest()
