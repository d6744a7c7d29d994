"""A new HSIL or worse calls for a second look at the patient's negatives of the last five years."""

from datetime import timedelta

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import READERS, Role, has_role, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.refusals import Conflict, Refused
from portal.reports.attention import bring_back
from portal.reports.bethesda import HSIL_OR_WORSE, Result
from portal.reports.blinding import blind_case_ids
from portal.reports.comparison import Ungraded, graver
from portal.reports.history import results_of
from portal.reports.models import LookBack, LookBackQuerySet, Report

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


def readable_look_backs(actor: object) -> LookBackQuerySet:
    """Including those that have lapsed."""
    if not has_role(actor, *READERS):
        return LookBack.objects.none()
    blind = blind_case_ids(actor)
    return LookBack.objects.exclude(case__in=blind).exclude(earlier__in=blind)


def look_backs_for(actor: object) -> QuerySet[LookBack]:
    """Those that are due, and those that were recorded."""
    readable, reports = readable_look_backs(actor), Report.objects.filter(case=OuterRef("case"))
    listed = readable.due() | readable.exclude(outcome="")
    return listed.select_related("case", "earlier__patient", "closed_by").annotate(
        signed_at=Subquery(
            reports.filter(result__in=HSIL_OR_WORSE).order_by("version").values("signed_at")[:1]
        ),
        later_result=Subquery(reports.order_by("-version").values("result")[:1]),
    )


@transaction.atomic
def close_look_back(user: User, look_back: LookBack, *, outcome: str, note: str = "") -> LookBack:
    """Finding abnormal cells sends the earlier case back, to be amended or upheld."""
    require(user, Role.PATHOLOGIST)
    if outcome != LookBack.Outcome.NEGATIVE and not note.strip():
        raise Refused("Add a note that says what was found, or why the slide is not available.")
    earlier = Case.objects.select_for_update().get(pk=look_back.earlier_id)
    this = LookBack.objects.filter(pk=look_back.pk)
    if this.exclude(outcome="").exists():
        raise Conflict("This look-back has already been recorded.", code="stale")
    # It may have lapsed since the page was drawn, but what the second look found still counts.
    this.update(outcome=outcome, note=note.strip(), closed_by=user, closed_at=timezone.now())
    record(user, "look_back.closed", look_back, case=earlier, outcome=outcome)
    if outcome == LookBack.Outcome.ABNORMAL and graver(Ungraded(), earlier.reports.latest("version").stated):
        bring_back(earlier, why="a look-back found abnormal cells")
    look_back.refresh_from_db()
    return look_back
