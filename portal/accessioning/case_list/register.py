"""Finding or adding all of a list's patients in a few queries.

Only the plain ones are handled here: one on record just as the list has her, and one whose ID is like no
other. Every other goes through `find_or_add_patient` and `match_identity`, which hold the rules.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any, NamedTuple, TypeVar

from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction
from django.db.models import QuerySet
from django.utils import timezone

from portal.accessioning.likeness import MOST_SHOWN, bare_words, born_alike, same_name, similar_words
from portal.accounts.roles import Actor
from portal.audit.models import Event
from portal.audit.trail import event_for
from portal.cases.models import Case
from portal.cases.patients import Alias, Likeness, Patient
from portal.identifiers import fold, loosely, unicode_forms
from portal.refusals import Conflict

BATCH = 900
# Where more than this were born on one day, it stands for "unknown", and only the same name is a likeness.
CROWD = 30

M = TypeVar("M", bound=models.Model)


class Identity(NamedTuple):
    patient_id: str
    issuer: str
    name: str
    birth_date: date | None

    @classmethod
    def of(cls, row: dict[str, Any], actor: Actor) -> "Identity":
        issuer = row.get("issuer", getattr(actor, "issuer", ""))
        return cls(row["patient_id"], issuer, row.get("name", ""), row.get("birth_date"))


class Register:
    """Make it inside the import's transaction. The patients that it finds stay locked."""

    def __init__(self, actor: Actor, identities: Iterable[Identity]) -> None:
        self.plain: dict[Identity, Patient] = {}
        self.added: list[Patient] = []
        groups: dict[tuple[str, str], list[Identity]] = defaultdict(list)
        for one in dict.fromkeys(identities):
            groups[loosely(one.patient_id), fold(one.issuer)].append(one)
        locked, on_record = Patient.objects.select_for_update(no_key=True).order_by("id"), defaultdict(list)
        for patient in among(locked, "identifier_key", {key for key, _ in groups}):
            on_record[patient.identifier_key, patient.issuer_key].append(patient)
        forms = {form for group in groups.values() for one in group for form in unicode_forms(one.patient_id)}
        merged = {loosely(alias.identifier) for alias in among(Alias.objects.all(), "identifier", forms)}
        for key, group in groups.items():
            found = on_record.get(key) or ([] if key[0] in merged else _new_patient(group))
            if len(found) == 1:
                self.plain |= {one: found[0] for one in group if _adds_nothing(one, found[0])}
                self.added += [] if found[0].pk else found
        add_all(self.added)
        Event.objects.bulk_create((_created(actor, patient) for patient in self.added), batch_size=BATCH)
        self.alike = _alike(self.added)
        pairs = (Likeness(older=other, newer=new) for new, others in self.alike.items() for other in others)
        Likeness.objects.bulk_create(pairs, batch_size=BATCH, ignore_conflicts=True)

    def doubtful(self) -> set[Patient]:
        """Those that were on record already, and have a namesake with a like date of birth."""
        return set(_alike(list(set(self.plain.values()) - set(self.added)), older_only=False))


@contextmanager
def one_import() -> Iterator[None]:
    try:
        with transaction.atomic():
            yield
    except IntegrityError as error:
        raise Conflict(
            "Someone has just added one of these too, so nothing was imported. Try again."
        ) from error


def among(rows: QuerySet[M], field: str, values: Iterable[Any]) -> Iterator[M]:
    """A database takes only so many values in one query."""
    for batch in batches(sorted(values)):
        yield from rows.filter(**{f"{field}__in": batch})


def batches(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[start : start + BATCH] for start in range(0, len(values), BATCH))


def is_valid(row: Patient | Case, given: Iterable[str]) -> bool:
    """By the fields' own validators. Unlike `full_clean`, this asks the database nothing."""
    try:
        for name in given:
            field: Any = row._meta.get_field(name)
            if not field.is_relation and (value := getattr(row, name)) not in field.empty_values:
                field.clean(value, row)
    except ValidationError:
        return False
    return True


def add_all(rows: Sequence[Patient] | Sequence[Case]) -> None:
    for row in rows:
        row.renew_keys(row.KEYS)
        row.renew_search_text()
    if rows:
        type(rows[0]).objects.bulk_create(rows, batch_size=BATCH)  # type: ignore[arg-type]


def _new_patient(group: list[Identity]) -> list[Patient]:
    """She is as her first row has her. What a later row adds is for the ordinary rules."""
    first = group[0]
    patient = Patient(
        identifier=first.patient_id, issuer=first.issuer, name=first.name, birth_date=first.birth_date
    )
    born = not first.birth_date or first.birth_date <= timezone.localdate()
    one_id = all(one.patient_id == first.patient_id for one in group)
    return [patient] if one_id and born and is_valid(patient, ("identifier", "issuer", "name")) else []


def _adds_nothing(one: Identity, patient: Patient) -> bool:
    return (
        one.patient_id == patient.identifier
        and (one.issuer == patient.issuer or is_valid(Patient(issuer=one.issuer), ["issuer"]))
        and (one.name in ("", patient.name) or (bool(patient.name) and same_name(one.name, patient.name)))
        and one.birth_date in (None, patient.birth_date)
    )


def _created(actor: Actor, patient: Patient) -> Event:
    return event_for(actor, "patient.created", patient, name=patient.name, birth_date=patient.birth_date)


def _alike(patients: list[Patient], *, older_only: bool = True) -> dict[Patient, list[Patient]]:
    """The records with a similar name and date of birth, for each patient who has any."""
    days = {
        patient: born_alike(patient.birth_date) for patient in patients if patient.name and patient.birth_date
    }
    by_day, by_name, words = defaultdict(list), defaultdict(list), {}
    named = Patient.objects.exclude(name="").only("identifier", "issuer", "name", "birth_date")
    for other in among(named, "birth_date", set().union(*days.values())):
        words[other.pk] = bare_words(other.name)
        by_day[other.birth_date].append(other)
        by_name[other.birth_date, *sorted(words[other.pk])].append(other)
    found = {}
    for patient, alike in days.items():
        hers = words[patient.pk]
        pools = (
            by_day[day] if len(by_day[day]) <= CROWD else by_name[day, *sorted(hers)][:CROWD] for day in alike
        )
        others = [
            other
            for pool in pools
            for other in pool
            if (other.pk < patient.pk if older_only else other.pk != patient.pk)
            and similar_words(hers, words[other.pk])
        ]
        if others:
            found[patient] = others[:MOST_SHOWN]
    return found
