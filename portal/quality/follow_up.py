"""Abnormal results that have had no follow-up in the time that the lab allows."""

from collections import defaultdict
from datetime import date

from dateutil.relativedelta import relativedelta
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import STAFF, require
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.history.models import Recommendation
from portal.quality.counting import counted_for
from portal.quality.marks import LOW_GRADE, NEEDS_A_BIOPSY
from portal.quality.models import CountedCase, FollowUpNote
from portal.refusals import Conflict, Refused
from portal.reports.bethesda import Result
from portal.reports.blinding import is_blind
from portal.reports.recommendations import closest
from portal.reports.recount import recount

# Until the lab says otherwise.
DEFAULT_MONTHS = dict.fromkeys(NEEDS_A_BIOPSY, 3) | dict.fromkeys(LOW_GRADE, 12)

Months = dict[tuple[str, str], int]


def months_allowed() -> Months:
    """By result and HPV status. A result that is not here is never overdue."""
    rows = list(Recommendation.objects.exclude(months=None))
    return {
        (result, status): months
        for result in Result.values
        for status in Recommendation.Hpv.values[1:]
        if (months := row.months if (row := closest(rows, result, status)) else DEFAULT_MONTHS.get(result))
    }


def due_on(counted: CountedCase, months: Months) -> date:
    return counted.day + relativedelta(months=months[counted.result, counted.hpv_status])


def overdue(user: User, months: Months) -> QuerySet[CountedCase]:
    require(user, *STAFF)
    statuses = defaultdict(list)
    for (result, status), allowed in months.items():
        statuses[result, allowed].append(status)
    late, today = Q(pk__in=[]), timezone.localdate()
    for (result, allowed), these in statuses.items():
        late |= Q(result=result, hpv_status__in=these, day__lt=today - relativedelta(months=allowed))
    return counted_for(user).filter(late, awaits_follow_up=True).select_related("case__patient")


@transaction.atomic
def add_note(user: User, case: Case, *, note: str, closes: bool = False) -> FollowUpNote:
    """A note that `closes` takes the case off the list, until an amendment changes its result."""
    require(user, *STAFF)
    if not note.strip():
        raise Refused("Say what was done, or what is known.")
    case = lock(case)
    if is_blind(user, case) or not (report := case.reports.first()):
        raise Conflict("This case has no report that you may read yet.", code="not_now")
    said = {"result": report.result, "note": note.strip(), "closes": closes, "author": user}
    if repeated := case.follow_up_notes.filter(**said, at__date=timezone.localdate()).first():
        return repeated
    record(user, "follow_up.closed" if closes else "follow_up.noted", case, note=note.strip())
    recount([case.patient_id])
    return case.follow_up_notes.create(**said)
