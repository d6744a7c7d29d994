"""Records that may be the same patient's."""

import re
from itertools import combinations

from django.db.models import Exists, OuterRef, QuerySet

from portal.cases.models import Case, Patient
from portal.identifiers import fold, loosely, unicode_forms
from portal.refusals import Conflict

MOST_SHOWN = 5


def same_name(one: str, other: str) -> bool:
    """The order of the words does not count: "DOE, Jane" is "Jane Doe"."""
    first, second = (sorted(re.findall(r"[^\s,.^]+", fold(name))) for name in (one, other))
    return first == second


def _agreement(one: Patient, other: Patient) -> list[bool]:
    """Whether the name and the date of birth agree, for those that both records have."""
    names = [same_name(one.name, other.name)] if one.name and other.name else []
    return names + ([one.birth_date == other.birth_date] if one.birth_date and other.birth_date else [])


def could_be_one(records: list[Patient]) -> bool:
    return all(all(_agreement(*pair)) for pair in combinations(records, 2))


def are_twins(one: Patient, other: Patient) -> bool:
    """Whether an older lab has one issuer and ID on both records."""
    return one.identifier in unicode_forms(other.identifier) and fold(one.issuer) == fold(other.issuer)


def _with_similar_id(patient: Patient) -> QuerySet[Patient]:
    similar = Patient.objects.filter(
        identifier_key=loosely(patient.identifier), issuer__iexact=patient.issuer
    )
    return similar.exclude(pk=patient.pk).order_by("id")


def refuse_second_record(patient: Patient) -> None:
    """An ID that has lost its zeros, with the name or the birth date of the whole ID's patient, is hers."""
    for other in _with_similar_id(patient):
        if (agreed := _agreement(patient, other)) and all(agreed) and not are_twins(patient, other):
            raise Conflict(
                f"{described(other)} is on record, and {patient.identifier} looks like her ID written "
                f"another way. Use {other.identifier}. A spreadsheet drops leading zeros unless the column "
                "is formatted as text.",
                code="similar_patient",
            )


def look_alikes(patient: Patient) -> list[Patient]:
    """Records for a person to compare with hers: a similar ID, or her name and birth date under any ID."""
    found = [
        other
        for other in _with_similar_id(patient)
        if are_twins(patient, other) or _agreement(patient, other) != [False, False]
    ]
    if patient.name and patient.birth_date:
        born = Patient.objects.filter(birth_date=patient.birth_date).matching(_plain(patient.name))
        found += [other for other in born.exclude(pk=patient.pk) if same_name(patient.name, other.name)]
    return list(dict.fromkeys(found))[:MOST_SHOWN]


def _plain(name: str) -> str:
    """The longer words, since a search finds one or two letters only after a space."""
    return " ".join(re.findall(r"[^\s,.^]{3,}", name))


def unresolved_twins() -> list[Patient]:
    """Records that an admin has yet to look at, because two with one issuer and ID both have cases."""
    has_cases = Exists(Case.objects.filter(patient=OuterRef("pk")))
    others = Patient.objects.filter(
        has_cases, identifier_key=OuterRef("identifier_key"), issuer_key=OuterRef("issuer_key")
    ).exclude(pk=OuterRef("pk"))
    return list(Patient.objects.filter(has_cases, Exists(others), twin__gt=0).order_by("id")[:MOST_SHOWN])


def described(patient: Patient) -> str:
    born = patient.birth_date
    facts = [f"ID {patient.full_identifier}", *([f"born {born:%d %b %Y}"] if born else [])]
    return f"{patient.name or 'A patient with no name'} ({', '.join(facts)})"
