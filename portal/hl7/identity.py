"""Whom a PID segment names, and whether that is the patient on record."""

from dataclasses import dataclass
from datetime import date

from portal.accessioning.likeness import bare_words, same_name
from portal.accessioning.patients import find_patient
from portal.cases.patients import Patient
from portal.hl7.models import Peer
from portal.hl7.reading import Segment
from portal.identifiers import fold
from portal.refusals import Conflict, Refused

RECORD_NUMBERS = ("MR", "PI", "PT", "")
MOST_IDS = 20


def identifiers(peer: Peer, segment: Segment, field: int) -> list[tuple[str, str]]:
    """Each ID with its issuer, the main one first. An account or insurance number is never the main one."""
    ranked = []
    for repeat in segment.repeats(field)[:MOST_IDS]:
        number, kind = segment(field, repeat=repeat), segment(field, 5, repeat=repeat)
        authority = segment(field, 4, repeat=repeat) or segment(field, 4, 2, repeat=repeat)
        usual = fold(authority) in ("", fold(peer.authority), fold(peer.device.issuer))
        if number and (kind in RECORD_NUMBERS or not usual):
            rank = (kind not in RECORD_NUMBERS, not usual, not kind, repeat)
            ranked.append((rank, number, peer.device.issuer if usual else authority))
    # An issuer's second number is of another kind, and may equal another patient's record number.
    by_issuer: dict[str, tuple[str, str]] = {}
    for _, number, issuer in sorted(ranked):
        by_issuer.setdefault(fold(issuer), (number, issuer))
    return list(by_issuer.values())


@dataclass(frozen=True)
class Identity:
    ids: list[tuple[str, str]]
    name_parts: list[str]  # family, given, middle
    birth_date: date | None

    @classmethod
    def read(cls, peer: Peer, pid: Segment) -> "Identity":
        if not (ids := identifiers(peer, pid, 3)):
            raise Refused("PID-3 gives no patient ID.")
        legal = next((repeat for repeat in pid.repeats(5) if pid(5, 7, repeat=repeat) == "L"), 0)
        return cls(ids, [pid(5, part, repeat=legal) for part in (1, 2, 3)], pid.day(7))

    @property
    def name(self) -> str:
        return full_name(self.name_parts)

    @property
    def issuers(self) -> set[str]:
        return {fold(issuer) for _, issuer in self.ids}

    def patient(self) -> Patient | None:
        """The record that has any of these IDs, locked."""
        found = {patient for known in self.ids if (patient := find_patient(*known))}
        if len(found) > 1:
            both = " and ".join(sorted(patient.full_identifier for patient in found))
            raise Conflict(f"PID-3 names different records: {both}. If they are one patient's, merge them.")
        return next(iter(found), None)

    def differs_from(self, patient: Patient) -> str:
        """The detail that speaks against her being this patient, if any."""
        dated = self.birth_date and patient.birth_date
        if dated and self.birth_date != patient.birth_date:
            return "date of birth"
        names = [known.name for known in patient.records()]
        if not (self.name and patient.name) or any(same_name(self.name, name) for name in names):
            return ""
        # With the same ID and date of birth, a middle name or an accent may be left out.
        ours = set(bare_words(" ".join(self.name_parts[:2])))
        shortened = dated and len(ours) > 1 and any(ours <= set(bare_words(name)) for name in names)
        return "" if shortened else "name"

    def check(self, patient: Patient) -> None:
        if detail := self.differs_from(patient):
            raise Conflict(f"Patient {patient.full_identifier} is on record with another {detail}.")


def full_name(parts: list[str]) -> str:
    family, given, middle = parts
    return " ".join(f"{given} {middle} {family}".split())
