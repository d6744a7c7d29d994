"""Tying a stored message to its patient, so that it is found with her and erased with her."""

from contextlib import suppress
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone

from portal.cases.models import Alias, Case, Patient
from portal.hl7.identity import identifiers
from portal.hl7.incoming import Numbers
from portal.hl7.models import Message
from portal.hl7.reading import Segments, skim
from portal.identifiers import fold, unicode_forms
from portal.refusals import Refused

STRANGERS_ARE_KEPT = timedelta(days=30)


def link(message: Message, segments: Segments) -> None:
    """It works for refused messages too, as far as they can be read."""
    ids = _ids_in(message)
    message.identifier = ids[0][0][:100] if ids else ""
    with suppress(Refused, ValidationError):
        numbers = Numbers.read(next(segments.orders(), Segments()))
        message.accession_key, message.order_number = fold(numbers.accession), numbers.order
    found = (Patient.objects.known_as(*known) or Patient.objects.once_known_as(*known) for known in ids)
    message.patient = next((patients[0] for patients in found if patients), None)
    filing = message.filings.exclude(case=None).first()
    named = (
        Case.objects.filter(accession_key=message.accession_key).first() if message.accession_key else None
    )
    if not named and message.patient and message.order_number:
        named = message.patient.cases.filter(order_number=message.order_number).first()
    message.case = filing.case if filing else named


def _ids_in(message: Message) -> list[tuple[str, str]]:
    segments = skim(bytes(message.body), message.peer.charset)
    pid, mrg = segments.first("PID"), segments.first("MRG")
    return identifiers(message.peer, pid, 3) + identifiers(message.peer, mrg, 1)


def messages_of(patient: Patient) -> QuerySet[Message]:
    """For an erasure. Those too that named her before she had a record here, or in a merge that failed."""
    records: list[Patient | Alias] = [patient, *patient.former_records()]
    ids = {form for known in records for form in unicode_forms(known.identifier)}
    unlinked = Q(patient=None, identifier__in=ids)
    unsure = Message.objects.filter(unlinked | Q(kind="ADT^A40")).select_related("peer__device")
    naming = [
        message.pk
        for message in unsure.iterator(chunk_size=100)
        if any(patient.answers_to(*known) for known in _ids_in(message))
    ]
    cases = dict(patient.cases.values_list("pk", "accession_key"))
    of_cases = Q(case__in=list(cases)) | Q(accession_key__in=list(cases.values()))
    return Message.objects.filter(Q(patient=patient) | Q(pk__in=naming) | of_cases)


def forget_strangers() -> None:
    """A hospital sends its corrections for everyone. Those for people with no record here are not kept."""
    old = Message.objects.filter(
        status=Message.Status.NOTED, created_at__lt=timezone.now() - STRANGERS_ARE_KEPT
    )
    old.filter(patient=None, kind__startswith="ADT").delete()
