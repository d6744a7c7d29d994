"""Tying a stored message to its patient, so that it is found with her and erased with her."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone

from portal.accessioning.likeness import given_names_differ, similar_name
from portal.accessioning.patients import note_under_alias
from portal.cases.models import Case
from portal.cases.patients import Alias, Patient
from portal.hl7.identity import full_name, identifiers
from portal.hl7.incoming import Numbers
from portal.hl7.models import Message
from portal.hl7.reading import Segments, skim, skim_whole
from portal.identifiers import fold
from portal.refusals import Refused

STRANGERS_ARE_KEPT = timedelta(days=30)
TURNED_AWAY = (Message.Status.REFUSED, Message.Status.WAITING, Message.Status.SET_ASIDE)


def link(message: Message, segments: Segments) -> None:
    """It works for refused messages too, as far as they can be read."""
    ids = _ids_in(message)
    message.identifier = ids[0][0][:100] if ids else ""
    with suppress(Refused, ValidationError):
        numbers = Numbers.read(next(segments.orders(), Segments()))
        message.accession_key, message.order_number = fold(numbers.accession), numbers.order
    message.birth_date = skim(bytes(message.body), message.peer.charset).first("PID").day_if_any(7)
    message.patient = next(_patients_with(ids), None)
    if message.patient:
        note_under_alias(message.patient, ids, message)
    filing = message.filings.exclude(case=None).first()
    named = (
        Case.objects.filter(accession_key=message.accession_key).first() if message.accession_key else None
    )
    if not named and message.patient and message.order_number:
        named = message.patient.cases.filter(order_number=message.order_number).first()
    message.case = filing.case if filing else named


def patient_in(message: Message) -> Patient | None:
    return next(_patients_with(_ids_in(message)), None)


def _patients_with(ids: list[tuple[str, str]]) -> Iterator[Patient]:
    return (patient for known in ids for patient in Patient.objects.answering_to(*known))


def _ids_in(message: Message) -> list[tuple[str, str]]:
    segments = skim(bytes(message.body), message.peer.charset)
    pid, mrg = segments.first("PID"), segments.first("MRG")
    return identifiers(message.peer, pid, 3) + identifiers(message.peer, mrg, 1)


def messages_of(patient: Patient) -> QuerySet[Message]:
    """For an erasure. Those too that named her before she had a record here, or in a merge that failed."""
    records, ids = patient.records(), patient.all_identifiers()
    unlinked = Q(patient=None, identifier__in=ids)
    unsure = Message.objects.filter(unlinked | Q(kind="ADT^A40")).select_related("peer__device")
    naming = [
        message.pk
        for message in unsure.iterator(chunk_size=100)
        if any(patient.answers_to(*known) for known in _ids_in(message))
    ]
    cases = dict(patient.cases.values_list("pk", "accession_key"))
    of_cases = Q(case__in=list(cases)) | Q(accession_key__in=list(cases.values()))
    # Only those that were never filed can be hers on less than her ID and its issuer.
    likely = Q(identifier__in=ids) | Q(
        birth_date__in=[known.birth_date for known in records if known.birth_date]
    )
    unfiled = Message.objects.filter(
        Q(status__in=TURNED_AWAY) | (likely & Q(status=Message.Status.NOTED)), outgoing=False
    )
    naming += [
        message.pk
        for message in unfiled.select_related("peer__device").iterator(chunk_size=100)
        if _names(message, patient, records)
    ]
    return Message.objects.filter(Q(patient=patient) | Q(pk__in=naming) | of_cases)


def _names(message: Message, patient: Patient, records: list[Patient | Alias]) -> bool:
    """Whether any PID has her ID, or two of these three: her number, her name and her date of birth."""
    for pid in skim_whole(bytes(message.body), message.peer.charset).all("PID"):
        ids = identifiers(message.peer, pid, 3)
        if any(patient.answers_to(*known) for known in ids):
            return True
        name, born = full_name([pid(5, part) for part in (1, 2, 3)]), pid.day_if_any(7)
        signs = (
            any(patient.answers_to(number) for number, _ in ids),
            any(
                name and similar_name(name, known.name) and not given_names_differ(name, known.name)
                for known in records
            ),
            any(born and born == known.birth_date for known in records),
        )
        if sum(signs) > 1 and not _is_another_s(ids, name):
            return True
    return False


def _is_another_s(ids: list[tuple[str, str]], name: str) -> bool:
    """A namesake keeps the messages that have her own ID."""
    return any(not (name and other.name) or similar_name(name, other.name) for other in _patients_with(ids))


def forget_strangers() -> None:
    """A hospital sends its corrections for everyone. Those for people with no record here are not kept."""
    old = Message.objects.filter(
        status=Message.Status.NOTED, created_at__lt=timezone.now() - STRANGERS_ARE_KEPT
    )
    old.filter(patient=None, case=None).exclude(kind="ORU^R01").delete()
