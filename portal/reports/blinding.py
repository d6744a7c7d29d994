"""Who must read a case without seeing what the model or a colleague made of it.

Every page and endpoint that shows a suggestion, a label, an opinion or a report asks here.
"""

from typing import Any

from django.db.models import Q, QuerySet

from portal.accounts.models import User
from portal.accounts.roles import STAFF, Role, has_role
from portal.cases.models import Case
from portal.reports.models import Draw, Report, ReportQuerySet, SecondOpinion


def blind_case_ids(actor: object) -> QuerySet[Case, Any]:
    """A subquery. Any reader may end up rescreening a held negative, so all but its first are blind to it."""
    if not (isinstance(actor, User) and actor.is_reader):
        return Case.objects.none().values_list("pk", flat=True)
    held = Draw.objects.filter(case__state=Case.State.RESCREEN).exclude(screening__author=actor)
    asked = SecondOpinion.objects.filter(reader=actor, answer=None)
    blind = Case.objects.filter(Q(pk__in=held.values("case")) | Q(pk__in=asked.values("case")))
    return blind.order_by().values_list("pk", flat=True)


def is_blind(actor: object, case: Case) -> bool:
    return blind_case_ids(actor).filter(pk=case.pk).exists()


def readable_reports(actor: object) -> ReportQuerySet:
    if not has_role(actor, *STAFF, Role.LIS):
        return Report.objects.none()
    return Report.objects.exclude(case__in=blind_case_ids(actor))
