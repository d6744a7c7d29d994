"""A label that was given as a trainee never trains a model, unless a qualified reader gives it too."""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from annotations.models import Cell, Review, Traineeship


def set_trainee(reader: int, trainee: bool) -> None:
    ongoing = Traineeship.objects.filter(reader=reader, ended_at=None)
    if not trainee:
        ongoing.update(ended_at=timezone.now())
    elif not ongoing.exists():
        Traineeship.objects.create(reader=reader, began_at=timezone.now())


def vouched_for(cells: QuerySet[Cell]) -> QuerySet[Cell]:
    """Those whose label a qualified reader has given, and not taken back."""
    by_a_trainee = Q()
    for spell in Traineeship.objects.all():
        until = Q(created_at__lt=spell.ended_at) if spell.ended_at else Q()
        by_a_trainee |= Q(reader=spell.reader, created_at__gte=spell.began_at) & until
    if not by_a_trainee:
        return cells
    agreeing = Review.objects.filter(cell=OuterRef("pk"), label=OuterRef("label"), undone_by=None)
    return cells.filter(Exists(agreeing.exclude(by_a_trainee)))
