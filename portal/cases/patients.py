"""Finding and editing patients."""

import re
import unicodedata
from datetime import date
from typing import Any

from django.db import transaction

from portal.accounts.roles import Actor, Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.models import Patient
from portal.cases.ranking import note_change
from portal.refusals import Conflict

REGISTRARS = (Role.ADMIN, Role.LIS)


def find_or_add_patient(actor: Actor, *, patient_id: str, issuer: str = "") -> Patient:
    """She stays locked until the transaction ends. Lock her before any of her cases."""
    Patient(identifier=patient_id, issuer=issuer).clean_fields()
    patient, created = Patient.objects.select_for_update(no_key=True).get_or_create(
        identifier=patient_id, issuer__iexact=issuer, defaults={"issuer": issuer}
    )
    if created:
        record(actor, "patient.created", patient)
    return patient


def match_identity(actor: Actor, patient: Patient, *, name: str, birth_date: date | None) -> dict[str, str]:
    """Fill in a name or birth date that was unknown. One that differs may mean a mistyped ID."""
    if name and patient.name and _words(name) != _words(patient.name):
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


def _words(name: str) -> list[str]:
    """So that "DOE, Jane" and "Jane Doe" are one name."""
    return sorted(re.split(r"[\s,.^]+", unicodedata.normalize("NFKC", name).casefold().strip(" ,.^")))


@transaction.atomic
def save_patient(actor: Actor, pk: int | None, /, **values: Any) -> Patient:
    require(actor, *REGISTRARS)
    if pk:
        patient = Patient.objects.select_for_update(no_key=True).get(pk=pk)
        _change(actor, patient, values)
    else:
        patient = Patient()
        apply_changes(patient, values)
        record(actor, "patient.created", patient)
    return patient


def _change(actor: Actor, patient: Patient, values: dict[str, Any]) -> dict[str, str]:
    if changes := apply_changes(patient, values):
        record(actor, "patient.changed", patient, **changes)
        for case in patient.cases.select_for_update().order_by("id"):
            case.save(update_fields=["patient"])  # which renews the words that it is found by
            note_change(case)
    return changes
