"""Two patients who prove to be one, and a patient who opts out of training."""

from collections.abc import Collection
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotations.models import MergedSubject, OptOut, Slide, Snapshot, Subject, TrainingRun
from annotations.models.learning import Split

LEAKY = "One of its validation patients has since proved to be a training patient too."


@transaction.atomic
def merge_subjects(first: UUID, second: UUID) -> UUID:
    """The key that now stands for both. If either was in training she stays there, and never validates."""
    sides = dict(Subject.objects.filter(key__in=(first, second)).values_list("key", "split"))
    kept, former = sorted(
        (first, second), key=lambda key: (sides.get(key) != Split.TRAINING, key not in sides)
    )
    Slide.objects.filter(subject=former).update(subject=kept)
    MergedSubject.objects.filter(into=former).update(into=kept)
    MergedSubject.objects.create(key=former, into=kept)
    if OptOut.objects.filter(key=former).delete()[0]:
        OptOut.objects.get_or_create(key=kept)
    return kept


def present_key(key: UUID) -> UUID:
    """An export may give the key that a patient had before a merge."""
    return MergedSubject.objects.filter(key=key).values_list("into", flat=True).first() or key


def with_present_keys(keys: Collection[str]) -> list[str]:
    merged = {str(key): str(into) for key, into in MergedSubject.objects.values_list("key", "into")}
    return [*keys, *(merged[key] for key in keys if key in merged)]


def all_keys_of(key: UUID) -> list[UUID]:
    return [key, *MergedSubject.objects.filter(into=key).values_list("key", flat=True)]


def is_leaky(snapshot: Snapshot) -> bool:
    """Whether it validates on a patient who has since been merged with one in training."""
    training = Subject.objects.filter(split=Split.TRAINING).values("key")
    crossed = Q(
        split=Split.VALIDATION, subject__in=MergedSubject.objects.filter(into__in=training).values("key")
    )
    return snapshot.cases.filter(crossed).exists() or snapshot.cells.filter(crossed).exists()


def opted_out() -> QuerySet[OptOut, UUID]:
    return OptOut.objects.values_list("key", flat=True)


@transaction.atomic
def set_opt_out(key: UUID, out: bool) -> None:
    if out:
        OptOut.objects.get_or_create(key=key)
        keys = all_keys_of(key)
        for run in TrainingRun.objects.filter(active=True).select_related("snapshot"):
            if any(
                rows.filter(subject__in=keys).exists() for rows in (run.snapshot.cases, run.snapshot.cells)
            ):
                stop_runs(
                    TrainingRun.objects.filter(pk=run.pk), "A patient in it has opted out. Start it again."
                )
    else:
        OptOut.objects.filter(key=key).delete()


def stop_runs(runs: QuerySet[TrainingRun], reason: str) -> None:
    """A worker notices at its next step, and keeps nothing."""
    runs.filter(active=True).update(
        status=TrainingRun.Status.CANCELLED, active=False, stage="", reason=reason, finished_at=timezone.now()
    )
