"""A new HSIL or worse calls for a second look at the patient's negatives of the last five years."""

from datetime import timedelta

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import READERS, Role, has_role, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.refusals import Conflict, Refused
from portal.reports.attention import bring_back
from portal.reports.bethesda import HSIL_OR_WORSE, Result
from portal.reports.blinding import withheld_ids
from portal.reports.comparison import Ungraded, graver
from portal.reports.history import Test, archived, results_of
from portal.reports.models import LookBack, LookBackQuerySet, Report
from portal.workload.models import is_trainee

FIVE_YEARS = timedelta(days=5 * 365 + 2)


def open_look_backs(report: Report) -> None:
    if report.result in (*HSIL_OR_WORSE, Result.NILM):
        look_back_on(report.patient)


def look_back_on(patient: Patient) -> None:
    """Either result may come first. A negative received after the lesion's report is follow-up."""
    results = list(results_of(patient))
    for lesion in (result.case for result in results if result.result in HSIL_OR_WORSE):
        since = lesion.received_at - FIVE_YEARS
        until = lesion.reports.filter(result__in=HSIL_OR_WORSE).earliest("version").signed_at
        days = (timezone.localdate(since), timezone.localdate(until))
        negatives = [
            r.case for r in results if r.result == Result.NILM and since <= r.case.received_at <= until
        ]
        negatives += archived(patient).filter(known_result=Result.NILM, collected_on__range=days)
        for negative in negatives:
            LookBack.objects.get_or_create(case=lesion, earlier=negative)
        imported = patient.past_results.filter(test=Test.CYTOLOGY, result=Result.NILM, taken_on__range=days)
        # The history may repeat a case that is here, and one slide needs one look.
        seen = {negative.accession_key for negative in negatives}
        seen.update(lesion.look_backs.filter(past__patient=patient).values_list("past__key", flat=True))
        for past in {past.key: past for past in imported.exclude(key__in=seen)}.values():
            LookBack.objects.get_or_create(case=lesion, past=past)


def readable_look_backs(actor: object) -> LookBackQuerySet:
    """Including those that have lapsed."""
    if not has_role(actor, *READERS):
        return LookBack.objects.none()
    blind = withheld_ids(actor)
    return LookBack.objects.exclude(case__in=blind).exclude(earlier__in=blind)


def look_backs_for(actor: object) -> QuerySet[LookBack]:
    """Those that are due, and those that were recorded."""
    readable, reports = readable_look_backs(actor), Report.objects.filter(case=OuterRef("case"))
    listed = readable.filter(Q(pk__in=LookBack.objects.due().values("pk")) | ~Q(outcome=""))
    return listed.select_related("case", "earlier__patient", "past__patient", "closed_by").annotate(
        signed_at=Subquery(
            reports.filter(result__in=HSIL_OR_WORSE).order_by("version").values("signed_at")[:1]
        ),
        later_result=Subquery(reports.order_by("-version").values("result")[:1]),
    )


@transaction.atomic
def close_look_back(user: User, look_back: LookBack, *, outcome: str, note: str = "") -> LookBack:
    """Finding abnormal cells sends the earlier case back, to be amended or upheld."""
    require(user, Role.PATHOLOGIST)
    if is_trainee(user):
        raise Refused("A trainee cannot record a look-back. Leave it to another pathologist.")
    if outcome != LookBack.Outcome.NEGATIVE and not note.strip():
        raise Refused("Add a note that says what was found, or why the slide is not available.")
    case = Case.objects.select_for_update().get(pk=look_back.earlier_id or look_back.case_id)
    this = LookBack.objects.filter(pk=look_back.pk)
    if this.exclude(outcome="").exists():
        raise Conflict("This look-back has already been recorded.", code="stale")
    # It may have lapsed since the page was drawn, but what the second look found still counts.
    this.update(outcome=outcome, note=note.strip(), closed_by=user, closed_at=timezone.now())
    event = "look_back.closed" if look_back.earlier_id else "look_back.closed_on_history"
    record(user, event, look_back, case=case, outcome=outcome)
    report = case.reports.first() if look_back.earlier_id else None  # An imported negative has none here.
    if outcome == LookBack.Outcome.ABNORMAL and report and graver(Ungraded(), report.stated):
        bring_back(case, why="a look-back found abnormal cells")
    look_back.refresh_from_db()
    return look_back
