"""How often the readers' confirmed label agreed with what the model had said of the cell at the time."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import Count, DateField, F, Max, Q, QuerySet
from django.db.models.functions import TruncWeek
from django.utils import timezone

from annotations.models import Cell, Image, Review
from annotations.review.labels import abnormal_labels
from diagnosis.labels import NOT_A_CELL

PERIOD = timedelta(weeks=52)


def agreement_by_week(hidden: Iterable[Image] = ()) -> list[dict[str, Any]]:
    return _tally(_reviews(hidden).values(week=TruncWeek("created_at", output_field=DateField())), "week")


def agreement_by_device(hidden: Iterable[Image] = ()) -> list[dict[str, Any]]:
    return _tally(_reviews(hidden).values(device=F("cell__image__device")), "device")


def _reviews(hidden: Iterable[Image]) -> QuerySet[Review]:
    """For each confirmed cell that the model found by itself, the latest review that gave it its label.

    An imported label is no reading: nobody knows when it was made, or what its maker saw.
    """
    current_reviews = Review.objects.filter(
        cell__state=Cell.State.CONFIRMED,
        label=F("cell__label"),
        cell__image__slide__drawn=False,
        undone_by=None,
        prediction__analysis__isnull=False,
        created_at__gte=timezone.now() - PERIOD,
    ).exclude(Q(label=NOT_A_CELL) | Q(kind=Review.Kind.IMPORTED) | Q(cell__image__in=hidden))
    latest = current_reviews.order_by().values("cell").annotate(latest=Max("id")).values("latest")
    return Review.objects.filter(pk__in=latest)


def _tally(groups: Any, key: str) -> list[dict[str, Any]]:
    abnormal = abnormal_labels()
    sick, flagged = Q(label__in=abnormal), Q(prediction__label__in=abnormal)
    agreed, blind = (sick & flagged) | (~sick & ~flagged), Q(suggestion_visible=False)
    counts = groups.annotate(
        cells=Count("id"),
        agreed=Count("id", filter=agreed),
        same_class=Count("id", filter=Q(label=F("prediction__label"))),
        abnormal=Count("id", filter=sick),
        missed=Count("id", filter=sick & ~flagged),
        blind=Count("id", filter=blind),
        blind_agreed=Count("id", filter=blind & agreed),
    )
    return list(counts.order_by(key))
