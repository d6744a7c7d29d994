"""A message while it is being filed, and the rules that keep it off the wrong case."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from portal.accessioning.orders import find_case
from portal.accounts.models import Device
from portal.cases.models import Case, lock
from portal.cases.patients import Patient
from portal.hl7.identity import Identity
from portal.hl7.models import Filing, Message
from portal.hl7.reading import Segments
from portal.identifiers import check_identifiers, fold
from portal.refusals import Conflict, Refused

Outcome = tuple[Message.Status, str]


class NoOrderYet(Refused):
    """The message is kept, and is filed when its order arrives."""

    def __init__(self, numbers: "Numbers") -> None:
        super().__init__(f"No case has {numbers} yet. The message is kept until its order arrives.")


class Numbers(NamedTuple):
    accession: str
    order: str

    @classmethod
    def read(cls, group: Segments) -> "Numbers":
        orc, obr, spm = (group.first(name) for name in ("ORC", "OBR", "SPM"))
        for field in (2, 3):
            if orc(field) and obr(field) and orc(field) != obr(field):
                raise Refused(f"ORC-{field} and OBR-{field} give different numbers.")
        numbers = cls(orc(3) or obr(3) or spm(2, 2) or spm(2), orc(2) or obr(2))
        check_identifiers(accession=numbers.accession, order_number=numbers.order)
        if max(map(len, numbers)) > 100:
            raise Refused("An accession or an order number has 100 characters at most.")
        return numbers

    def __str__(self) -> str:
        return f"the accession {self.accession}" if self.accession else f"the order number {self.order}"


@dataclass
class Incoming:
    message: Message
    segments: Segments
    identity: Identity
    onto: Case | None = None  # where an admin has chosen to file an HPV result

    @property
    def actor(self) -> Device:
        return self.message.peer.device

    def case_for(self, numbers: Numbers) -> Case | None:
        """The locked case that the numbers name. They must agree, and the case must be this patient's."""
        if not any(numbers):
            raise Refused("The message gives neither an accession (ORC-3, OBR-3) nor an order number.")
        patient = self.identity.patient()
        case = find_case(numbers.accession) if numbers.accession else None
        ordered = self.cases_ordered_as(numbers.order, patient)
        if case and ordered and case not in ordered:
            raise Conflict(f"Accession {case} and order number {numbers.order} belong to different cases.")
        if not case and len(ordered) > 1:
            raise Conflict(f"Several cases have the order number {numbers.order}. Give the accession.")
        case = case or next(iter(ordered), None)
        return self.hers(case) if case else None

    def hers(self, case: Case) -> Case:
        """The case, locked, if it is this patient's."""
        patient = self.identity.patient()
        case = lock(case)
        if patient is None or case.patient_id != patient.pk:
            raise Conflict(f"Case {case} belongs to another patient. Check the patient ID and its issuer.")
        self.identity.check(patient)
        if case.is_archive:
            raise Conflict(f"Case {case} is an old case in the archive.")
        return case

    def cases_ordered_as(self, number: str, patient: Patient | None) -> list[Case]:
        """Two hospitals may use the same order number, so only those of this patient's issuers count."""
        if not number:
            return []
        filed = Filing.objects.filter(topic=Filing.Topic.HPV_ORDER, number=number)
        cases = Case.objects.filter(
            Q(order_number=number) | Q(pk__in=list(filed.values_list("case", flat=True)))
        )
        found = [
            case
            for case in cases.select_related("patient")
            if case.patient == patient or fold(case.patient.issuer) in self.identity.issuers
        ]
        # A cancelled order's number may have been given out again.
        return [case for case in found if not case.is_cancelled] or [c for c in found if c.patient == patient]

    def note(self, topic: str, case: Case | None = None, number: str = "", **said: Any) -> None:
        """Record the filing, unless a later message has overtaken this one."""
        if case:
            rivals = Filing.objects.filter(case=case)
        elif number:
            rivals = Filing.objects.filter(number=number, message__patient=self.identity.patient())
        else:
            rivals = Filing.objects.filter(message__patient=self.identity.patient())
        if later := self._later(rivals.filter(topic=topic)).first():
            raise Conflict(
                f"A later message about the same thing, number {later.message_id}, is filed already."
            )
        self.message.filings.create(topic=topic, case=case, number=number, said=said)

    def _later(self, filings: QuerySet[Filing]) -> QuerySet[Filing]:
        """One sender's messages are in the order of its own clock, and otherwise in that of their arrival."""
        ours = self.message
        same_clock = Q(message__peer=ours.peer) & ~Q(message__written_at=ours.written_at)
        by_clock = same_clock & Q(message__written_at__gt=ours.written_at)
        return filings.filter(by_clock | (~same_clock & Q(message__gt=ours.pk)))
