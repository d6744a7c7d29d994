"""How a cell's label follows from its reviews."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from annotations.models import Cell, Review
from annotations.review.labels import UNSURE, gravest


def histories(cells: Iterable[Cell]) -> dict[int, list[Review]]:
    """Each cell's reviews, oldest first."""
    reviews = defaultdict(list)
    for review in Review.objects.filter(cell__in=[cell.pk for cell in cells]):
        reviews[review.cell_id].append(review)
    return reviews


def current_reviews(history: Sequence[Review]) -> list[Review]:
    """Each reader's latest word that was not undone, oldest first. A settlement replaces all before it."""
    undone = {review.undoes_id for review in history}
    latest: dict[int, Review] = {}
    for review in history:
        if review.kind == Review.Kind.UNDO or review.pk in undone:
            continue
        if review.kind == Review.Kind.SETTLEMENT:
            latest.clear()
        latest[review.reader] = review
    return sorted(latest.values(), key=lambda review: review.pk)


def derive(cell: Cell, history: Sequence[Review], abnormal: Collection[str]) -> None:
    """Set the cell's derived fields, in memory."""
    labels = [review.label for review in current_reviews(history)]
    cell.label = labels[-1] if labels else ""
    cell.worst_label = gravest(labels, abnormal)
    cell.revision = len(history)
    if not labels:
        cell.state = Cell.State.UNREVIEWED
    elif len(set(labels)) > 1:
        cell.state = Cell.State.DISPUTED
    else:
        cell.state = Cell.State.UNSURE if cell.label == UNSURE else Cell.State.CONFIRMED
