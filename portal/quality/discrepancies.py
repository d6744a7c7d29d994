"""Paps that disagree with their biopsies, and the causes that a pathologist finds."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import READERS, Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.quality.counting import counted_for
from portal.quality.models import CountedCase, Discrepancy
from portal.refusals import Conflict, Refused
from portal.reports.attention import bring_back
from portal.reports.recount import recount

PAP_ERRORS = (Discrepancy.Cause.SCREENING, Discrepancy.Cause.PAP_READING)


def discrepancies(user: User) -> QuerySet[CountedCase]:
    require(user, *READERS)
    found = counted_for(user).filter(correlation__in=CountedCase.Correlation.values)
    return found.select_related("case__patient", "biopsy")


def cause_of(pair: CountedCase) -> Discrepancy | None:
    wanted = (pair.pap, pair.biopsy.result if pair.biopsy else "")
    return next((one for one in pair.case.discrepancies.all() if (one.pap, one.histology) == wanted), None)


def state_of(pair: CountedCase) -> str:
    """What the form carries, so that a stale tab overwrites nothing."""
    cause = cause_of(pair)
    return f"{pair.pap} {pair.biopsy and pair.biopsy.result} {cause and cause.recorded_at.timestamp()}"


def record_cause(user: User, case: Case, *, seen: str, cause: str, note: str = "") -> Discrepancy:
    """An error in the Pap sends its case back, to be amended or upheld, unless it has been amended since."""
    require(user, Role.PATHOLOGIST)
    if cause in (*PAP_ERRORS, Discrepancy.Cause.OTHER) and not note.strip():
        raise Refused("Add a note that says what was found.")
    pairs = discrepancies(user).filter(case=case)
    with transaction.atomic():
        case, pair = lock(case), pairs.first()
        if not (pair and pair.biopsy and pair.biopsy.result) or state_of(pair) != seen:
            raise Conflict(
                "The biopsy, the Pap or the cause has changed meanwhile. Look again.", code="stale"
            )
        found = cause_of(pair) or Discrepancy(case=case, pap=pair.pap, histology=pair.biopsy.result)
        found.recorded_by, found.recorded_at = user, timezone.now()
        changes = apply_changes(found, {"cause": cause, "note": note.strip()})
        if changes:
            found.save()
            record(user, "discrepancy.recorded", found, **changes)
            recount([case.patient_id])
        if "cause" in changes and cause in PAP_ERRORS and pair.result == pair.pap:
            bring_back(
                case, why=f"its biopsy disagrees, and a pathologist found an error in the Pap: {found.note}"
            )
    return found
