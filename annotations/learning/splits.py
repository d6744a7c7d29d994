"""Patients go to training or to validation once, for good."""

from collections import Counter
from collections.abc import Collection, Mapping
from uuid import UUID

from django.db.models import Count

from annotations.models import Subject
from annotations.models.learning import Split
from diagnosis.labels import ABNORMAL_RESULTS, HIGH_GRADE_RESULTS

VALIDATION_EVERY = 4


def assign_splits(
    labels: Mapping[UUID, Collection[str]], abnormal: Collection[str], halves: bool = False
) -> dict[UUID, str]:
    """Each patient's side, given her cells' labels and her cases' results.

    New patients are dealt out in turn among others with findings as grave, and the second of every four
    goes to validation. Chance alone would often leave a small lab with no high-grade cells on one side.
    An archive is dealt in `halves`, since it must prove a model as well as teach it.
    """
    known = set(Subject.objects.values_list("key", flat=True))
    dealt = Counter(dict(Subject.objects.values_list("stratum").annotate(Count("key"))))
    new = []
    for key in sorted(set(labels) - known):
        stratum = "½" * halves + _stratum(labels[key], abnormal)
        split = (
            Split.VALIDATION if dealt[stratum] % (2 if halves else VALIDATION_EVERY) == 1 else Split.TRAINING
        )
        dealt[stratum] += 1
        new.append(Subject(key=key, split=split, stratum=stratum))
    Subject.objects.bulk_create(new, ignore_conflicts=True)
    return dict(Subject.objects.values_list("key", "split"))


def keep_split(key: UUID, split: str) -> None:
    """Put a patient on this side, unless she is on one already."""
    Subject.objects.get_or_create(key=key, defaults={"split": split, "stratum": "given"})


def _stratum(labels: Collection[str], abnormal: Collection[str]) -> str:
    if any(label in HIGH_GRADE_RESULTS for label in labels):
        return "high"
    return "abnormal" if any(label in (*abnormal, *ABNORMAL_RESULTS) for label in labels) else "normal"
