"""Records that may be the same patient's."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import date
from difflib import SequenceMatcher
from itertools import combinations

from django.db.models import Q, QuerySet

from portal.cases.patients import Likeness, Patient
from portal.identifiers import fold, loosely, unicode_forms
from portal.refusals import Conflict

MOST_SHOWN = 5
MOST_BORN_ON_A_DAY = 500  # Some hospitals enter every unknown date of birth as 1 January.
NEARLY_THE_SAME = 0.85  # One slip in a name of seven letters or more.
TITLES = {"mrs", "ms", "miss", "dr"}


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


def similar_name(one: str, other: str) -> bool:
    """But for accents, hyphens, the order of the words, a name more or less, or a slip of the finger."""
    return similar_words(bare_words(one), bare_words(other))


def similar_words(one: list[str], other: list[str]) -> bool:
    shorter, longer = sorted((one, other), key=len)
    if len(shorter) > 1 and set(shorter) <= set(longer):
        return True
    letters, others = Counter("".join(shorter)), Counter("".join(longer))
    if 2 * (letters & others).total() < NEARLY_THE_SAME * (letters.total() + others.total()):
        return False  # They share too few letters for any order to match, which is much quicker to tell.
    spellings = ((shorter, longer), (sorted(shorter), sorted(longer)))
    return bool(shorter) and any(
        SequenceMatcher(None, "".join(first), "".join(second)).ratio() >= NEARLY_THE_SAME
        for first, second in spellings
    )


def given_names_differ(one: str, other: str) -> bool:
    """Clearly, as twins' do. A new surname, an initial, a short form or a missing name is no difference."""
    shorter, longer = sorted((_given_first(one), _given_first(other)), key=len)
    if len(shorter) < 2:
        return len(shorter) == len(longer) == 1 and not _may_be(shorter[0], longer[0])
    if set(shorter) <= set(longer):
        return False
    if not _may_be(shorter[0], longer[0]):
        return not (_may_be(shorter[0], longer[-1]) and _may_be(shorter[-1], longer[0]))
    return len(shorter) > 2 and shorter[-1] == longer[-1] and not _may_be(shorter[1], longer[1])


def _given_first(name: str) -> list[str]:
    """The surname is last, unless a comma or its capitals set it apart, as in "DOE Jane"."""
    family, comma, given = name.replace("^", ",").partition(",")
    if not comma:
        family, _, given = name.partition(" ")
        if not (family.isupper() and len(family) > 1 and "." not in family and not given.isupper()):
            family, given = "", name
    return [word for word in bare_words(f"{given} {family}") if word not in TITLES]


def _may_be(one: str, other: str) -> bool:
    close = SequenceMatcher(None, one, other).ratio() >= NEARLY_THE_SAME
    return close or one.startswith(other) or other.startswith(one)


def bare_words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", fold(name))
    return re.findall(r"[^\s,.^-]+", re.sub("[\u0300-\u036f'’]", "", letters))


def born_alike(day: date) -> set[date]:
    with suppress(ValueError):
        return {day, day.replace(month=day.day, day=day.month)}
    return {day}


def _resembling(patient: Patient) -> list[Patient]:
    found = [
        other
        for other in _with_similar_id(patient)
        if are_twins(patient, other) or _agreement(patient, other) != [False, False]
    ]
    if patient.name and patient.birth_date:
        born = Patient.objects.filter(birth_date__in=born_alike(patient.birth_date)).exclude(pk=patient.pk)
        candidates = list(born[:MOST_BORN_ON_A_DAY])
        if len(candidates) == MOST_BORN_ON_A_DAY:
            candidates += born.matching(_plain(patient.name))[:MOST_BORN_ON_A_DAY]
        found += [other for other in candidates if similar_name(patient.name, other.name)]
    return list(dict.fromkeys(found))


def _plain(name: str) -> str:
    """The longer words, since a search finds one or two letters only after a space."""
    return " ".join(re.findall(r"[^\s,.^]{3,}", name))


def pairs_with(patient: Patient) -> QuerySet[Likeness]:
    return Likeness.objects.filter(Q(older=patient) | Q(newer=patient))


def look_alikes(patient: Patient) -> list[Patient]:
    """Records for a person to compare with hers: a similar ID, or a similar name and date of birth."""
    if found := _resembling(patient):
        dismissed = pairs_with(patient).filter(dismissed=True).values_list("older", "newer")
        strangers = {pk for pair in dismissed for pk in pair}
        found = [other for other in found if other.pk not in strangers]
    return found[:MOST_SHOWN]


def note_likenesses(patient: Patient) -> None:
    """Keep the list of possible duplicates in step with her details."""
    others = look_alikes(patient)
    pairs_with(patient).filter(dismissed=False).exclude(older__in=others).exclude(newer__in=others).delete()
    pairs = (sorted((patient.pk, other.pk)) for other in others)
    Likeness.objects.bulk_create(
        [Likeness(older_id=older, newer_id=newer) for older, newer in pairs], ignore_conflicts=True
    )


def possible_duplicates() -> QuerySet[Likeness]:
    return Likeness.objects.filter(dismissed=False).select_related("older", "newer")


def described(patient: Patient) -> str:
    born = patient.birth_date
    facts = [f"ID {patient.full_identifier}", *([f"born {born:%d %b %Y}"] if born else [])]
    return f"{patient.name or 'A patient with no name'} ({', '.join(facts)})"
