"""The worklist's queues, and which case a reader gets next."""

from dataclasses import dataclass

from django.db import models
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value, When

from annotations.summary import UNJUDGED_RANK
from portal.accounts.models import User
from portal.accounts.roles import READERS, STAFF, Role
from portal.cases.models import Case
from portal.reports import queues as reporting
from portal.reports.blinding import blind_case_ids


@dataclass(frozen=True)
class Queue:
    key: str
    title: str
    holds: Q


def queues_of(user: User) -> list[Queue]:
    unfinished = ~Q(state=Case.State.SIGNED)
    second_opinion = Q(pk__in=reporting.second_opinions(user).values("pk"))
    offered: list[tuple[str, str, Q, tuple[Role, ...]]] = [
        ("open", "Open", unfinished | second_opinion, STAFF),
        ("mine", "Mine", (unfinished & Q(assignee=user)) | second_opinion, READERS),
        ("unassigned", "Unassigned", unfinished & Q(assignee=None), STAFF),
        ("urgent", "Urgent", unfinished & Q(priority=Case.Priority.URGENT), STAFF),
        ("rescreen", "To rescreen", _among(reporting.to_rescreen(user)), (Role.RESCREENER, Role.PATHOLOGIST)),
        ("sign", "To sign", _among(reporting.to_sign(user)), (Role.PATHOLOGIST,)),
        ("signed", "Signed", Q(state=Case.State.SIGNED), STAFF),
        ("all", "All", Q(pk__isnull=False), STAFF),
    ]
    return [Queue(key, title, holds) for key, title, holds, roles in offered if user.has_role(*roles)]


def ranked_cases(user: User) -> QuerySet[Case]:
    """Most suspicious first. A blind case sits in the middle, so that its place gives nothing away."""
    blind = Exists(Case.objects.filter(pk=OuterRef("pk")).filter(pk__in=blind_case_ids(user)))
    place = models.Case(When(blind, then=Value(UNJUDGED_RANK)), default=F("rank"))
    return (
        Case.objects.visible_to(user)
        .annotate(blind=blind, place=place)
        .order_by("-place", "received_at", "pk")
    )


def next_case(user: User, after: Case | None = None) -> Case | None:
    """Urgent cases first, then the most suspicious, and none that is someone else's to read."""
    if not user.is_reader:
        return None
    free = Q(assignee=user) | Q(assignee=None)
    to_read = Q(state=Case.State.OPEN, image_count__gt=0) & free
    waiting = (reporting.to_sign(user), reporting.to_rescreen(user), reporting.second_opinions(user))
    for cases in waiting:
        to_read |= _among(cases)
    candidates = ranked_cases(user).filter(to_read).exclude(pk__in=[after.pk] if after else [])
    return candidates.filter(priority=Case.Priority.URGENT).first() or candidates.first()


def _among(cases: QuerySet[Case]) -> Q:
    return Q(pk__in=cases.values("pk"))
