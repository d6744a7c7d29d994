"""Making one record of two that are the same patient's, and undoing that."""

from collections.abc import Iterator
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from annotations.learning.subjects import merge_subjects, set_opt_out
from portal.accessioning.likeness import described, given_names_differ, pairs_with, similar_name
from portal.accessioning.moving import check_reason, move_case
from portal.accessioning.patients import REGISTRARS, note_new_details
from portal.accounts.roles import Actor, Role, has_role, require
from portal.audit.models import FormerIdentifier
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.patients import AFTER_BIRTH, Alias, Likeness, Patient
from portal.cases.relations import keys_to
from portal.refusals import Conflict, Refused, require_reason
from portal.reports.lookback import look_back_on
from portal.reports.recount import recount

DETAILS = ("name", "birth_date")
CASES, RESULTS = "cases.Case.patient", "history.PastResult.patient"


def differences(one: Patient, other: Patient) -> list[str]:
    """What speaks against their being one person. A new surname alone does not, if the birth dates agree."""
    dated = bool(one.birth_date and other.birth_date)
    if dated and one.birth_date == other.birth_date:
        return ["given names"] * given_names_differ(one.name, other.name)
    renamed = one.name and other.name and not similar_name(one.name, other.name)
    renamed = renamed or given_names_differ(one.name, other.name)
    return ["names"] * bool(renamed) + ["dates of birth"] * dated


@transaction.atomic
def merge_patients(
    actor: Actor, keep: Patient, duplicate: Patient, *, reason: str, despite_differences: bool = False
) -> Patient:
    """Give `keep` all that `duplicate` has. Its ID becomes an alias, and the look-backs are run again.

    If the two are one record already, as when a message is sent twice, nothing changes.
    """
    require(actor, *REGISTRARS)
    require_reason(reason)
    keep, duplicate = _locked(keep, duplicate)
    if keep == duplicate:
        return keep
    by_admin = has_role(actor, Role.ADMIN)
    if not by_admin and (pairs_with(keep) & pairs_with(duplicate)).filter(dismissed=True).exists():
        raise Conflict(
            "A lab admin has undone this merge, or found that these are two people. "
            "Only an admin can merge them.",
            code="records_differ",
        )
    if (differing := differences(keep, duplicate)) and not (despite_differences and by_admin):
        raise Conflict(
            f"{described(keep)} and {described(duplicate)} have different {' and '.join(differing)}. "
            "A lab admin must check that they are one person, and then correct the wrong record or "
            "merge them in spite of it.",
            code="records_differ",
        )
    filled = [name for name in DETAILS if getattr(duplicate, name) and not getattr(keep, name)]
    for name in filled:
        setattr(keep, name, getattr(duplicate, name))
    _check_dates(keep, Case.objects.select_for_update().filter(patient__in=(keep, duplicate)).order_by("id"))

    record(actor, "patient.merged_away", duplicate, into=keep.full_identifier, reason=reason)
    alias = Alias.objects.create(
        patient=keep,
        former_id=duplicate.pk,
        brought=_hand_over(duplicate, keep),
        filled=filled,
        **{name: getattr(duplicate, name) for name in ("identifier", "issuer", *DETAILS)},
    )
    for pk in (keep.pk, duplicate.pk):
        FormerIdentifier.objects.create(text=alias.identifier.casefold(), target_type="patient", target_id=pk)
    keep.subject_key = merge_subjects(keep.subject_key, duplicate.subject_key)
    keep.training_opt_out |= duplicate.training_opt_out
    keep.has_aliases = True
    Patient.objects.filter(pk=duplicate.pk).delete()
    keep.save()
    set_opt_out(keep.subject_key, keep.training_opt_out)
    record(actor, "patient.merged", keep, alias=alias.full_identifier, reason=reason, filled_in=filled)
    note_new_details(keep)
    look_back_on(keep)
    return keep


def present_record(pk: int) -> Patient | None:
    """The record with this number, or the one that it was merged into."""
    return Patient.objects.filter(pk=pk).first() or Patient.objects.filter(aliases__former_id=pk).first()


def _locked(keep: Patient, duplicate: Patient) -> tuple[Patient, Patient]:
    wanted = [getattr(present_record(patient.pk), "pk", 0) for patient in (keep, duplicate)]
    found = {
        p.pk: p for p in Patient.objects.select_for_update(no_key=True).filter(pk__in=wanted).order_by("id")
    }
    if found.keys() != set(wanted) or (wanted[0] != wanted[1] and wanted != [keep.pk, duplicate.pk]):
        raise Conflict(
            "One of these records has just been merged or erased. Look at them again.", code="stale"
        )
    return found[wanted[0]], found[wanted[1]]


def _check_dates(patient: Patient, cases: QuerySet[Case]) -> None:
    for case in cases:
        for field, day in case.dates_before(patient.birth_date).items() if patient.birth_date else ():
            raise Refused(
                f"{described(patient)} was born after the {AFTER_BIRTH[field]} in case {case}, "
                f"on {day:%d %b %Y}. Correct the wrong date first."
            )


def _rows_of(patient: Patient) -> Iterator[tuple[str, str, QuerySet[Any]]]:
    """Every table that names her, found through the models, so that a new one cannot be left behind."""
    for key in keys_to(Patient):
        if key.model is not Likeness:
            rows = key.model._base_manager.filter(**{key.name: patient})
            yield f"{key.model._meta.label}.{key.name}", key.name, rows


def _hand_over(duplicate: Patient, keep: Patient) -> dict[str, list[int]]:
    brought = {}
    for label, field, rows in _rows_of(duplicate):
        brought[label] = list(rows.values_list("pk", flat=True))
        try:
            with transaction.atomic():
                rows.update(**{field: keep})
        except IntegrityError as error:
            kind = rows.model._meta.verbose_name
            raise Conflict(f"Both records have the same {kind}. Remove one of them first.") from error
    for pair in pairs_with(duplicate).filter(dismissed=True):
        if (stranger := pair.older_id + pair.newer_id - duplicate.pk) != keep.pk:
            _note_strangers(keep.pk, stranger)
    return brought


@transaction.atomic
def dismiss_likeness(actor: Actor, one: Patient, other: Patient) -> None:
    """An admin has compared the records, and they are two people."""
    require(actor, Role.ADMIN)
    one, other = _locked(one, other)
    if one == other:
        raise Conflict("These two records have been merged meanwhile.", code="stale")
    _note_strangers(one.pk, other.pk)
    record(actor, "patient.told_apart", one, patients=[other.pk])


def _note_strangers(*pair: int) -> None:
    Likeness.objects.update_or_create(older_id=min(pair), newer_id=max(pair), defaults={"dismissed": True})


def arrived_since(alias: Alias) -> dict[str, QuerySet[Any]]:
    """The cases and results that may be either patient's, by their table in `Alias.brought`."""
    rows: dict[str, QuerySet[Any]] = {
        CASES: alias.patient.cases.all(),
        RESULTS: alias.patient.past_results.all(),
    }
    return {label: each.filter(created_at__gte=alias.merged_at) for label, each in rows.items()}


@transaction.atomic
def undo_merge(
    actor: Actor, alias: Alias, *, reason: str, chosen: dict[str, dict[int, bool]] | None = None
) -> Patient:
    """Make the alias a record again, with what it brought and what has come under its ID since.

    `chosen` says otherwise for rows of `arrived_since`: whether each of them goes back.
    """
    check_reason(actor, reason)
    patient = Patient.objects.select_for_update(no_key=True).filter(aliases=alias.pk).first()
    if patient is None:
        raise Conflict("This merge has been undone already.", code="stale")
    alias = Alias.objects.get(pk=alias.pk)
    for label, goes in (chosen or {}).items():
        going = dict.fromkeys(alias.brought.get(label, ()), True) | goes
        alias.brought[label] = [pk for pk in going if going[pk]]
    if Patient.objects.known_as(alias.identifier, alias.issuer).exists():
        raise Conflict("Both records had this very ID. Give the patient another one first.")
    Alias.objects.filter(pk=alias.pk).delete()
    FormerIdentifier.objects.filter(
        text=alias.identifier.casefold(), target_type="patient", target_id=patient.pk
    ).delete()
    restored = Patient.objects.create(
        pk=alias.former_id,
        training_opt_out=patient.training_opt_out,
        **{name: getattr(alias, name) for name in ("identifier", "issuer", *DETAILS)},
    )
    set_opt_out(restored.subject_key, restored.training_opt_out)
    for label, field, rows in _rows_of(patient):
        if label != CASES:
            rows.filter(pk__in=alias.brought.get(label, ())).update(**{field: restored})
    for case in patient.cases.filter(pk__in=alias.brought[CASES]).order_by("id"):
        move_case(actor, case, patient_id=alias.identifier, issuer=alias.issuer, reason=reason)
    for name in alias.filled:
        if getattr(patient, name) == getattr(alias, name):
            setattr(patient, name, Patient._meta.get_field(name).get_default())  # type: ignore[union-attr]
    _note_strangers(patient.pk, restored.pk)
    for each, other in ((patient, restored), (restored, patient)):
        each.has_aliases = each.aliases.exists()
        each.save()
        record(actor, "patient.merge_undone", each, patients=[other.pk], reason=reason)
        note_new_details(each)
    recount([patient.pk, restored.pk])
    return restored
