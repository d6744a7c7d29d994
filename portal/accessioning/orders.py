"""Opening a case, by an order or by its first image, and editing it afterwards."""

from datetime import date
from typing import Any, NamedTuple

from django.db import transaction

from portal.accessioning.likeness import could_be_one
from portal.accessioning.patients import REGISTRARS, find_or_add_patient, match_identity, note_under_alias
from portal.accessioning.ranking import note_change
from portal.accounts.roles import STAFF, Actor, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.hpv import HpvReason
from portal.cases.models import HPV_RESULTS, Case, RefusedFile, lock
from portal.cases.patients import Patient
from portal.identifiers import check_identifiers
from portal.refusals import Conflict, Refused

# Changing only these does not make a report that is being written stale.
LOGISTICS = {"assignee", "priority"}
ARCHIVED: dict[str, Any] = {"state": Case.State.ARCHIVE, "patient_confirmed": True, "rank": -1}


class Placed(NamedTuple):
    case: Case
    created: bool


def find_case(accession: str) -> Case | None:
    """An older lab may have two cases whose accessions differ only in spelling. Each needs its own."""
    check_identifiers(accession=accession)
    found = list(Case.objects.filter(accession__iexact=accession))
    if len(found) < 2:
        return next(iter(found), None)
    for case in found:
        if case.accession == accession:
            return case
    raise Conflict(
        f"The accession {accession} could be {' or '.join(case.accession for case in found)}. "
        "Spell it exactly as the case does, or ask a lab admin to correct one of them.",
        code="ambiguous_case",
    )


def case_numbered(accession: str) -> Case:
    case = find_case(accession)
    if case is None:
        raise Refused(f"No case has the accession number {accession}. Order it first.", code="unknown_case")
    return case


def open_case(actor: Actor, accession: str, patient: Patient, archive: bool = False) -> Placed:
    """The locked case with this accession, which is opened if new and must be this patient's if not."""
    Case(accession=accession, patient=patient).clean_fields()
    if known := find_case(accession):
        case, created = lock(known), False
    else:
        case, created = Case.objects.select_for_update().get_or_create(
            accession__iexact=accession,
            defaults={"accession": accession, "patient": patient} | (ARCHIVED if archive else {}),
        )
    if case.is_archive != archive:
        where = (
            "an old case in the archive"
            if case.is_archive
            else "one of the lab's own cases, and not the archive's"
        )
        raise Conflict(f"Accession {case.accession} is {where}.", code="archive_mismatch")
    if case.patient_id != patient.pk and not _is_second_record(case.patient, patient):
        raise Conflict(
            f"Accession {case.accession} belongs to another patient. Check the patient ID and its issuer. "
            "If the case was filed under the wrong patient, a lab admin can move it.",
            code="other_patient",
        )
    if case.is_cancelled:
        raise Conflict(
            f"Case {case.accession} was cancelled. Check the accession. A lab admin can reinstate it.",
            code="cancelled",
        )
    if created:
        record(actor, "case.opened", case)
        RefusedFile.objects.filter(case=None, accession_key=case.accession_key).update(case=case)
    return Placed(case, created)


def _is_second_record(filed_under: Patient, patient: Patient) -> bool:
    twins = list(Patient.objects.known_as(patient.identifier, patient.issuer))
    return filed_under in twins and could_be_one(twins)


def place_order(actor: Actor, **order: Any) -> Placed:
    """Order a case. If images have opened it already, this confirms its patient. Blanks change nothing."""
    return file_order(actor, **order)[0]


@transaction.atomic
def file_order(
    actor: Actor,
    *,
    accession: str,
    patient_id: str,
    issuer: str = "",
    name: str = "",
    birth_date: date | None = None,
    **details: Any,
) -> tuple[Placed, dict[str, str]]:
    """`place_order`, which also says what it changed."""
    require(actor, *REGISTRARS)
    patient = find_or_add_patient(actor, patient_id=patient_id, issuer=issuer)
    placed = open_case(actor, accession, patient)
    if placed.created:
        note_under_alias(patient, [(patient_id, issuer)], placed.case)
    learnt = match_identity(actor, patient, name=name, birth_date=birth_date)
    if placed.case.patient_id != patient.pk:  # her second record
        learnt |= match_identity(actor, placed.case.patient, name=name, birth_date=birth_date)
    given = {field: value for field, value in details.items() if value not in (None, "")}
    case = lock(placed.case)
    if given.get("hpv") == Case.Hpv.PENDING and case.hpv in HPV_RESULTS:
        del given["hpv"]  # An order that is sent again must not wipe the result that has come since.
    changes = _change(actor, case, "case.ordered", {**given, "patient_confirmed": True})
    return Placed(case, placed.created), learnt | changes


@transaction.atomic
def change_case(actor: Actor, case: Case, /, **details: Any) -> Case:
    require(actor, *REGISTRARS)
    case = lock(case)
    _change(actor, case, "case.changed", details)
    return case


@transaction.atomic
def note_reflex_test(actor: Actor, case: Case) -> Case:
    """A reflex HPV test has been ordered elsewhere."""
    require(actor, *REGISTRARS)
    case = lock(case)
    if case.hpv in HPV_RESULTS:
        raise Conflict(f"Case {case} has an HPV result by now.", code="stale")
    return change_case(actor, case, hpv=Case.Hpv.PENDING, hpv_reason=HpvReason.REFLEX)


@transaction.atomic
def confirm_patient(actor: Actor, case: Case) -> Case:
    """A person has checked the request form and the slide's label against the case."""
    require(actor, *STAFF)
    case = lock(case)
    _change(actor, case, "case.patient_confirmed", {"patient_confirmed": True})
    return case


def _change(actor: Actor, case: Case, action: str, values: dict[str, Any]) -> dict[str, str]:
    reader = values.get("assignee")
    if reader and reader != case.assignee and not (reader.is_active and reader.is_reader):
        raise Refused("A case can be assigned only to an active cytotechnologist or pathologist.")
    if values.get("hpv", case.hpv) != Case.Hpv.POSITIVE:
        values = {"hpv_genotype": "", **values}  # It belonged to the result that is being corrected.
    if changes := apply_changes(case, values):
        record(actor, action, case, **changes)
        if changes.keys() - LOGISTICS:
            note_change(case)
    return changes
