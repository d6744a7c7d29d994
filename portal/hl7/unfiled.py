"""Leaving word for readers of an HPV result that was refused or is waiting."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet
from django.utils import timezone

from portal.cases.models import Case, UnfiledHpv, lock
from portal.cases.unfiled_hpv import cases_concerned
from portal.hl7.hpv import names_hpv
from portal.hl7.identity import identifiers
from portal.hl7.models import Filing, Message
from portal.hl7.reading import Segment, Segments, skim_whole
from portal.hl7.results import is_histology
from portal.identifiers import fold
from portal.reports.attention import reconsider


def trace(message: Message) -> None:
    """Call it whenever a received message is settled. A signed case that it concerns comes back."""
    UnfiledHpv.objects.filter(message=message.pk).delete()
    if message.kind.startswith("ORU") and message.status in (Message.Status.REFUSED, Message.Status.WAITING):
        for case in cases_concerned(UnfiledHpv.objects.bulk_create(_rows(message))):
            reconsider(lock(case))


def traces_of(messages: QuerySet[Message]) -> QuerySet[UnfiledHpv]:
    """No key leads from the lower layer to a message, so whoever deletes one must delete these."""
    return UnfiledHpv.objects.filter(message__in=messages.values("pk"))


def unfiled_results() -> QuerySet[Message]:
    return Message.objects.filter(pk__in=UnfiledHpv.objects.values("message"))


def _rows(message: Message) -> Iterator[UnfiledHpv]:
    """Nothing in the message is trusted to be well formed."""
    shared = {"message": message.pk, "arrived_at": message.created_at, "reason": message.outcome}
    for pid, group in _hpv_groups(skim_whole(bytes(message.body), message.peer.charset)):
        orc, obr, spm = (group.first(name) for name in ("ORC", "OBR", "SPM"))
        day = spm.day_if_any(17) or obr.day_if_any(7) or timezone.localdate(message.created_at)
        ids, issuers = identifiers(message.peer, pid, 3), {fold(message.peer.device.issuer)}
        for identifier, issuer in ids:
            issuers.add(fold(issuer))
            who = {
                "identifier": identifier[:100],
                "issuer_key": fold(issuer),
                "birth_date": pid.day_if_any(7),
            }
            yield UnfiledHpv(**shared, **who, collected_on=day)
        keys = {fold(number)[:200] for number in (orc(3), obr(3), spm(2), spm(2, 2)) if number}
        for key in keys or {""}:
            yield UnfiledHpv(**shared, accession_key=key, collected_on=day)
        numbers = {orc(2), obr(2)} - {""}
        filed = Filing.objects.filter(topic=Filing.Topic.HPV_ORDER, number__in=numbers)
        ordered = Q(order_number__in=numbers) | Q(pk__in=list(filed.values_list("case", flat=True)))
        for case in Case.objects.filter(ordered | Q(accession_key__in=keys)).select_related("patient"):
            # Another hospital may use the same order number.
            if case.accession_key in keys or fold(case.patient.issuer) in issuers:
                yield UnfiledHpv(**shared, case=case, collected_on=day)


def _hpv_groups(segments: Segments) -> Iterator[tuple[Segment, Segments]]:
    parts = [Segments()]
    for segment in segments:
        if segment.name == "PID":
            parts.append(Segments())
        parts[-1].append(segment)
    for part in parts:
        for group in list(part.orders()) or [part]:
            obr = group.first("OBR")
            if not is_histology(obr) and (
                names_hpv(obr, 4) or any(names_hpv(x, 3) for x in group.all("OBX"))
            ):
                yield part.first("PID"), group
