"""Taking her out of the audit trail. Each row keeps who did what and when, and loses whom it was about."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Q

from portal.audit.models import Event, Redaction
from portal.erasure.mentions import Words, with_texts
from portal.identifiers import fold

ERASED = "(erased)"
NOTHING = {"case_id": None, "patient_id": None, "target_id": "", "details": {"patient": ERASED}}
# A move is also noted at its other end, with the ID or the accession that it came from or went to.
MOVES = {"patient": ("case.moved_in", "case.moved_out"), "case": ("image.moved_in", "image.moved_out")}


@contextmanager
def _redacting() -> Iterator[None]:
    with transaction.atomic():
        permit = Redaction.objects.create()
        yield
        permit.delete()


def blank_rows(patients: list[int], cases: list[int]) -> None:
    with _redacting():
        Event.objects.filter(Q(case_id__in=cases) | Q(patient_id__in=patients, case_id=None)).update(
            **NOTHING
        )
        # What is left is the history of cases that proved to be other patients'.
        Event.objects.filter(patient_id__in=patients).update(patient_id=None)


def blank_mentions(identifiers: dict[str, list[str]], images: list[int], words: Words) -> None:
    """It reads the whole trail, so it is left to a worker."""
    changed = {event.pk: event.details for event in words.rows_with(Event.objects.all(), "details")}
    for kind, actions in MOVES.items():
        hers = set(map(fold, identifiers[kind]))
        for pk, details in Event.objects.filter(action__in=actions).values_list("pk", "details").iterator():
            if ends := [end for end in ("from", "to") if fold(details.get(end, "")) in hers]:
                changed[pk] = details | dict.fromkeys([*ends, "reason"], ERASED)
    of_images = Event.objects.filter(target_type="image", target_id__in=map(str, images), case_id=None)
    uncased = list(of_images.values_list("pk", flat=True))
    with _redacting():
        for pk, details in changed.items():
            Event.objects.filter(pk=pk).update(
                details=with_texts(details, lambda t: words.pattern.sub(ERASED, t))
            )
        Event.objects.filter(pk__in=uncased).update(**NOTHING)
