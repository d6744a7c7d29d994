"""Finding and editing patients."""

from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import Model

from annotations.learning.subjects import set_opt_out
from portal.accessioning.likeness import could_be_one, note_likenesses, refuse_second_record, same_name
from portal.accessioning.ranking import note_change
from portal.accounts.roles import Actor, Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.patients import Alias, Patient
from portal.identifiers import check_identifiers, fold, unicode_forms
from portal.refusals import Conflict

REGISTRARS = (Role.ADMIN, Role.LIS)


def find_patient(patient_id: str, issuer: str = "") -> Patient | None:
    """She stays locked until the transaction ends. Lock her before any of her cases."""
    check_identifiers(patient_id=patient_id, issuer=issuer)
    locked = Patient.objects.select_for_update(no_key=True).order_by("id")
    found = locked.answering_to(patient_id, issuer)
    if could_be_one(found):  # The record that says most about her takes her new cases.
        return min(found, key=lambda patient: (not patient.name, not patient.birth_date), default=None)
    for patient in found:
        if (patient.identifier, patient.issuer) == (patient_id, issuer):
            return patient
    raise Conflict(
        f"Different people have the ID {patient_id} from this issuer. Spell the issuer exactly as it is on "
        "the patient's record, or ask a lab admin to correct one of the records.",
        code="ambiguous_patient",
    )


def find_or_add_patient(actor: Actor, *, patient_id: str, issuer: str = "") -> Patient:
    if patient := find_patient(patient_id, issuer):
        return patient
    Patient(identifier=patient_id, issuer=issuer).clean_fields()
    patient, created = Patient.objects.select_for_update(no_key=True).get_or_create(
        identifier=patient_id, issuer__iexact=issuer, defaults={"issuer": issuer}
    )
    if created:
        record(actor, "patient.created", patient)
        note_likenesses(patient)
    return patient


def note_under_alias(patient: Patient, ids: list[tuple[str, str]], row: Model) -> None:
    """What comes under an alias's ID, and not under her own, goes back if that merge is undone."""
    if not patient.has_aliases:
        return
    records: list[Patient | Alias] = [patient, *patient.aliases.select_for_update()]
    named = (
        known
        for known in records
        for identifier, issuer in ids
        if known.identifier in unicode_forms(identifier) and fold(issuer) == fold(known.issuer)
    )
    if isinstance(alias := next(named, None), Alias):
        label = f"{row._meta.label}.patient"
        alias.brought[label] = sorted({*alias.brought.get(label, ()), row.pk})
        alias.save(update_fields=["brought"])


def match_identity(actor: Actor, patient: Patient, *, name: str, birth_date: date | None) -> dict[str, str]:
    """Fill in a name or birth date that was unknown. One that differs may mean a mistyped ID."""
    names = [known.name for known in patient.records()]
    if name and patient.name and not any(same_name(name, known) for known in names):
        raise Conflict(
            f"Patient {patient.full_identifier} is on record as {patient.name}.", code="other_name"
        )
    if birth_date and patient.birth_date and birth_date != patient.birth_date:
        born = f"{patient.birth_date:%d %b %Y}"
        raise Conflict(
            f"Patient {patient.full_identifier} is on record as born {born}.", code="other_birth_date"
        )
    return _change(
        actor, patient, {"name": patient.name or name, "birth_date": patient.birth_date or birth_date}
    )


@transaction.atomic
def save_patient(actor: Actor, pk: int | None, /, **values: Any) -> Patient:
    require(actor, *REGISTRARS)
    if pk:
        patient = Patient.objects.select_for_update(no_key=True).get(pk=pk)
        _change(actor, patient, values)
    else:
        patient = Patient()
        apply_changes(patient, values)
        refuse_second_record(patient)
        record(actor, "patient.created", patient)
        note_likenesses(patient)
        if patient.training_opt_out:
            set_opt_out(patient.subject_key, True)
    return patient


def _change(actor: Actor, patient: Patient, values: dict[str, Any]) -> dict[str, str]:
    former = {"identifier": patient.identifier, "issuer": patient.issuer}
    if not (changes := apply_changes(patient, values)):
        return changes
    record(actor, "patient.changed", patient, **changes)
    if "training_opt_out" in changes:
        set_opt_out(patient.subject_key, patient.training_opt_out)
    if changes.keys() & former.keys():
        _swap_with_alias(patient, former)
    if changes.keys() - {"training_opt_out"}:
        refuse_second_record(patient)
        note_new_details(patient)
    return changes


def _swap_with_alias(patient: Patient, former: dict[str, str]) -> None:
    """If an alias has become her main ID, her main ID becomes the alias."""
    taken = Alias.objects.filter(
        patient=patient, identifier=patient.identifier, issuer__iexact=patient.issuer
    )
    if alias := taken.first():
        alias.identifier, alias.issuer = former["identifier"], former["issuer"]
        alias.save()
        patient.save()


def note_new_details(patient: Patient) -> None:
    """Needs her lock. Open forms become stale, and a report that now names her wrongly returns."""
    note_likenesses(patient)
    for case in patient.cases.select_for_update().order_by("id"):
        case.save(update_fields=["patient"])  # which renews the words that it is found by
        note_change(case)
