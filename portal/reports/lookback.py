"""A new HSIL or worse calls for a second look at the patient's negatives of the last five years."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import READERS, Role, has_role, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.refusals import Conflict, Refused
from portal.reports.bethesda import HSIL_OR_WORSE, Result
from portal.reports.blinding import blind_case_ids
from portal.reports.history import results_of
from portal.reports.models import LookBack, Report

FIVE_YEARS = timedelta(days=5 * 365 + 2)


def open_look_backs(report: Report) -> None:
    """Either report may be signed first. A negative received after the lesion's report is follow-up."""
    if report.result not in (*HSIL_OR_WORSE, Result.NILM):
        return
    results = list(results_of(report.patient))
    for lesion in (result for result in results if result.result in HSIL_OR_WORSE):
        reported_at = lesion.case.reports.filter(result__in=HSIL_OR_WORSE).earliest("version").signed_at
        for negative in (result for result in results if result.result == Result.NILM):
            if lesion.case.received_at - FIVE_YEARS <= negative.case.received_at <= reported_at:
                LookBack.objects.get_or_create(case=lesion.case, earlier=negative.case)


def look_backs_for(actor: object) -> QuerySet[LookBack]:
    if not has_role(actor, *READERS):
        return LookBack.objects.none()
    blind = blind_case_ids(actor)
    standing = LookBack.objects.due() | LookBack.objects.exclude(outcome="")
    visible = standing.exclude(case__in=blind).exclude(earlier__in=blind)
    return visible.select_related("case__patient", "earlier", "closed_by")


@transaction.atomic
def close_look_back(user: User, look_back: LookBack, *, outcome: str, note: str = "") -> LookBack:
    """Finding abnormal cells sends the earlier case back, to be amended or upheld."""
    require(user, Role.PATHOLOGIST)
    if outcome != LookBack.Outcome.NEGATIVE and not note.strip():
        raise Refused("Add a note that says what was found, or why the slide is not available.")
    earlier = Case.objects.select_for_update().get(pk=look_back.earlier_id)
    still_open = LookBack.objects.filter(pk=look_back.pk, outcome="")
    if not still_open.update(outcome=outcome, note=note.strip(), closed_by=user, closed_at=timezone.now()):
        raise Conflict("This look-back has already been recorded.", code="stale")
    if outcome == LookBack.Outcome.ABNORMAL and earlier.reports.latest("version").result == Result.NILM:
        earlier.state, earlier.revision = Case.State.ATTENTION, earlier.revision + 1
        earlier.save(update_fields=["state", "revision"])
    record(user, "look_back.closed", look_back, case=earlier, outcome=outcome)
    look_back.refresh_from_db()
    return look_back
