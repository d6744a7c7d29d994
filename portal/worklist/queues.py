"""The worklist's queues, and which case a reader gets next."""

from dataclasses import dataclass

from django.db.models import Q

from portal.accounts.models import User
from portal.accounts.roles import READERS, STAFF, Role
from portal.cases.indexes import UNFINISHED
from portal.cases.models import Case
from portal.reports.blinding import held_from
from portal.reports.queues import RESCREENERS, TO_SIGN
from portal.worklist.listing import Worklist

URGENT = Q(priority=Case.Priority.URGENT)


@dataclass(frozen=True)
class Queue:
    key: str
    title: str
    holds: Q
    roles: tuple[Role, ...]
    with_second_opinions: bool = False


def queues_of(user: User) -> list[Queue]:
    queues = [
        Queue("open", "Open", UNFINISHED, STAFF, with_second_opinions=True),
        Queue("mine", "Mine", UNFINISHED & Q(assignee=user), READERS, with_second_opinions=True),
        Queue("unassigned", "Unassigned", UNFINISHED & Q(assignee=None), STAFF),
        Queue("urgent", "Urgent", UNFINISHED & URGENT, STAFF),
        Queue("rescreen", "To rescreen", held_from(user), RESCREENERS),
        Queue("sign", "To sign", TO_SIGN, (Role.PATHOLOGIST,)),
        Queue("signed", "Signed", Q(state=Case.State.SIGNED), STAFF),
        Queue("all", "All", Q(), STAFF),
    ]
    return [queue for queue in queues if user.has_role(*queue.roles)]


def next_case(user: User, after: Case | None = None) -> Case | None:
    """Urgent cases first, then the most suspicious, and none that is someone else's to read."""
    if not user.is_reader:
        return None
    to_read = Q(state=Case.State.OPEN, image_count__gt=0) & (Q(assignee=user) | Q(assignee=None))
    for queue in queues_of(user):
        if queue.key in ("rescreen", "sign"):
            to_read |= queue.holds
    others = Case.objects.exclude(pk__in=[after.pk] if after else [])
    for cases in (others.filter(URGENT), others):
        if first := Worklist(user, cases).queue(UNFINISHED & to_read, with_second_opinions=True)[:1]:
            return first[0]
    return None
