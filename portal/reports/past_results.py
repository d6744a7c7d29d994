"""Recording, correcting and removing the results that were not reported here."""

from datetime import date

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from portal.accounts.roles import Actor, Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.patients import Patient
from portal.history.histology import Histology, names_no_biopsy, read_histology
from portal.history.models import PastResult
from portal.refusals import Conflict, Refused, require_reason
from portal.reports.lookback import look_back_on
from portal.reports.recount import recount

RECORDERS = (Role.ADMIN, Role.PATHOLOGIST, Role.LIS)


@transaction.atomic
def record_histology(
    actor: Actor, patient: Patient, *, taken_on: date, text: str, accession: str = "", result: str = ""
) -> PastResult:
    """Keep a biopsy's report. Sent again it changes nothing, and under the same accession it is corrected.

    `result` is a `Histology` value. Without it the grade is read from the text, or left for a pathologist.
    """
    require(actor, *RECORDERS)
    text = text.strip()
    if result not in ("", *Histology.values) or not (text or result):
        raise Refused("Give the biopsy's diagnosis in words, or its grade.")
    if not result and names_no_biopsy(text):
        raise Refused(f"“{text}” says that there is no biopsy result. Send it once there is one.")
    if problem := date_problem(taken_on, patient.birth_date):
        raise ValidationError({"taken_on": problem})
    _lock(patient)
    biopsy = PastResult(
        patient=patient,
        test=PastResult.Test.HISTOLOGY,
        taken_on=taken_on,
        accession=accession.strip(),
        result=result or read_histology(text),
        text=text,
    )
    biopsy.clean_fields()
    biopsy.key = biopsy.make_key()
    if copies := list(patient.past_results.filter(test=biopsy.test, key=biopsy.key)):
        for known in copies:
            _correct(actor, known, biopsy, graded=bool(result))
        return copies[0]
    biopsy.save()
    record(actor, "history.added", patient, result=f"{biopsy}: {biopsy.summary}")
    recount([patient.pk])
    return biopsy


def _correct(actor: Actor, known: PastResult, again: PastResult, *, graded: bool) -> None:
    values = {name: getattr(again, name) for name in ("taken_on", "result", "text")}
    if known.text == again.text and not graded:
        del values["result"]  # A pathologist may have graded these very words since they first came.
    elif known.result == again.result and not (again.text and again.accession):
        del values["text"]  # Another spelling corrects nothing.
    change_past_result(actor, known, values)


@transaction.atomic
def grade_biopsy(actor: Actor, biopsy: PastResult, result: str, *, was: str) -> None:
    """`was` is the grade that the pathologist saw."""
    require(actor, Role.PATHOLOGIST)
    if biopsy.test != PastResult.Test.HISTOLOGY or result not in Histology.values:
        raise Refused("Choose the biopsy's grade.")
    _lock(biopsy.patient)
    biopsy.refresh_from_db()
    if biopsy.result not in (was, result):
        raise Conflict(f"Someone has changed this meanwhile, to “{biopsy.summary}”.", code="stale")
    change_past_result(actor, biopsy, {"result": result})


@transaction.atomic
def remove_past_result(actor: Actor, past: PastResult, *, reason: str) -> None:
    """For one that was filed under the wrong patient, or is wrong."""
    require(actor, Role.ADMIN, Role.PATHOLOGIST)
    require_reason(reason)
    _lock(past.patient)
    if past.look_backs.exclude(outcome="").exists():
        raise Conflict("A look-back has been recorded on this result, so it must stay.")
    record(actor, "history.removed", past.patient, result=f"{past}: {past.summary}", reason=reason.strip())
    past.look_backs.all().delete()
    past.delete()
    recount([past.patient_id])


@transaction.atomic
def move_past_result(actor: Actor, past: PastResult, *, to: Patient, reason: str) -> PastResult:
    """For one that was filed under the wrong patient."""
    require(actor, Role.ADMIN)
    require_reason(reason)
    source = past.patient
    for patient in sorted((source, to), key=lambda patient: patient.pk):
        _lock(patient)
    if not source.past_results.filter(pk=past.pk).exists():
        raise Conflict("Someone has just moved or removed this result.", code="stale")
    if to.past_results.filter(test=past.test, key=past.key).exists():
        raise Conflict(f"Patient {to.full_identifier} has this result already.")
    if past.look_backs.exclude(outcome="").exists():
        raise Conflict("A look-back has been recorded on this result, so it must stay.")
    if problem := date_problem(past.taken_on, to.birth_date):
        raise Refused(problem)
    past.look_backs.all().delete()
    PastResult.objects.filter(pk=past.pk).update(patient=to)
    for patient, action in ((source, "history.removed"), (to, "history.added")):
        record(actor, action, patient, result=f"{past}: {past.summary}", reason=f"Moved. {reason.strip()}")
    recount([source.pk, to.pk])
    look_back_on(to)
    return PastResult.objects.get(pk=past.pk)


def date_problem(taken_on: date, born: date | None) -> str:
    if taken_on > timezone.localdate():
        return "This date is in the future."
    if born and taken_on < born:
        return f"This date is before her birth, on {born:%d %b %Y}."
    return ""


def change_past_result(actor: Actor, past: PastResult, values: dict[str, object]) -> dict[str, str]:
    if changes := apply_changes(past, values):
        record(actor, "history.changed", past.patient, of=str(past), **changes)
        recount([past.patient_id])
    return changes


def _lock(patient: Patient) -> None:
    Patient.objects.select_for_update(no_key=True).get(pk=patient.pk)
