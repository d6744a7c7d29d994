"""Who must read a case without seeing what the model or a colleague made of it.

Every page and endpoint that shows a suggestion, a label, an opinion or a report asks here.
"""

from typing import Any

from django.db.models import Q, QuerySet

from portal.accounts.models import User, person_behind
from portal.accounts.roles import STAFF, Role, has_role
from portal.cases.models import Case
from portal.reports.models import Draw, Report, ReportQuerySet, SecondOpinion


def held_from(actor: object, case: str = "") -> Q:
    """Any reader may end up rescreening a held negative, so all but its first are blind to it.

    A negative that was drawn after its release is open to pathologists, who must amend or uphold it.
    """
    if not (reader := _reader(actor)):
        return Q(pk__in=[])
    held = Q((f"{case}state", Case.State.RESCREEN))
    if not reader.is_pathologist:
        held |= _drawn_after_release(case)
    return held & ~Q((f"{case}screener", reader))


def asked_of(actor: object) -> QuerySet[SecondOpinion, Any]:
    """The ids of the cases that await this reader's second opinion."""
    asked = SecondOpinion.objects.order_by().values_list("case", flat=True)
    return asked.filter(reader=reader, answer=None) if (reader := _reader(actor)) else asked.none()


def blind_to(actor: object, case: str = "") -> Q:
    """For testing a few rows. `case` is the path to each one's case, such as "report__case__"."""
    return held_from(actor, case) | Q((f"{case}pk__in", asked_of(actor)))


def blind_case_ids(actor: object) -> QuerySet[Case, Any]:
    """A subquery, for leaving blind cases out of a long list."""
    held = Case.objects.filter(held_from(actor)).order_by().values_list("pk", flat=True)
    return held.union(asked_of(actor)) if _reader(actor) else held


def blind_to_anyone() -> QuerySet[Case, Any]:
    """The same, for figures that are counted once and shown to everyone."""
    held = Case.objects.filter(Q(state=Case.State.RESCREEN) | _drawn_after_release())
    asked = SecondOpinion.objects.filter(answer=None).order_by().values_list("case", flat=True)
    return held.order_by().values_list("pk", flat=True).union(asked)


def is_blind(actor: object, case: Case) -> bool:
    return Case.objects.filter(blind_to(actor), pk=case.pk).exists()


def withheld_ids(actor: object) -> QuerySet[Case, Any]:
    """`blind_case_ids` without the held negatives, which are many and have no report to hide."""
    drawn_late = Case.objects.filter(held_from(actor), state=Case.State.ATTENTION)
    ids = drawn_late.order_by().values_list("pk", flat=True)
    return ids.union(asked_of(actor)) if _reader(actor) else ids


def withheld_from(actor: object) -> list[int]:
    return list(withheld_ids(actor))


def figures_withheld_from(actor: object) -> bool:
    """A total without the signed case that she is asked about, set beside the total before, gives its result.

    A rescreen needs no such care, since its reader knows that it was called negative.
    """
    return asked_of(actor).filter(case__reports__version=1).exists()


def readable_reports(actor: object) -> ReportQuerySet:
    if not has_role(actor, *STAFF, Role.LIS):
        return Report.objects.none()
    return Report.objects.exclude(blind_to(actor, "case__"))


def _drawn_after_release(case: str = "") -> Q:
    drawn = Q((f"{case}draw__ground", Draw.Ground.HIGH_RISK), (f"{case}draw__rescreening", None))
    return Q((f"{case}state", Case.State.ATTENTION)) & drawn


def _reader(actor: object) -> User | None:
    person = person_behind(actor)
    return person if person and person.is_reader else None
