"""Cancelling an order, and taking that back. Nothing is deleted either way."""

from django.db import transaction

from portal.accessioning.patients import REGISTRARS
from portal.accessioning.ranking import note_change, refresh_rank
from portal.accounts.roles import Actor, require
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.refusals import Conflict, Refused
from portal.reports.models import Step


@transaction.atomic
def cancel_case(actor: Actor, case: Case, *, reason: str) -> Case:
    """Cancelling twice changes nothing."""
    require(actor, *REGISTRARS)
    if not reason.strip():
        raise Refused("Give the reason for cancelling.")
    case = lock(case)
    if case.is_archive:
        raise Conflict(f"Case {case} is in the archive, and has no order to cancel.", code="archive_mismatch")
    if case.reports.exists():
        raise Conflict(
            f"Case {case} has a signed report, so it cannot be cancelled. A pathologist can amend it.",
            code="signed",
        )
    if not case.is_cancelled:
        record(actor, "case.cancelled", case, reason=reason.strip())
        _move_to(case, Case.State.CANCELLED, reason.strip())
    return case


@transaction.atomic
def reinstate_case(actor: Actor, case: Case) -> Case:
    """A case that had been screened goes to a pathologist, since nobody is blind to it any more."""
    require(actor, *REGISTRARS)
    case = lock(case)
    if case.is_cancelled:
        record(actor, "case.reinstated", case)
        screened = case.opinions.filter(step__in=(Step.RELEASE, Step.REFER)).exists()
        _move_to(case, Case.State.REFERRED if screened else Case.State.OPEN, "")
    return case


def _move_to(case: Case, state: Case.State, cancel_reason: str) -> None:
    case.state, case.cancel_reason = state, cancel_reason
    case.save(update_fields=["state", "cancel_reason"])
    note_change(case)
    refresh_rank(case)
    case.refresh_from_db()
