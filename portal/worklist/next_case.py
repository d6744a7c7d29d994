"""Which case a reader gets next."""

from django.db.models import Q

from portal.accounts.models import User
from portal.accounts.roles import READERS
from portal.cases.indexes import URGENT
from portal.cases.models import Case
from portal.reports.hpv import read_and_held
from portal.worklist.listing import Worklist
from portal.worklist.queues import Queue, queues_of


def next_case(user: User, after: Case | None = None) -> Case | None:
    """Urgent cases first, then the most suspicious, and none that is someone else's to read."""
    if not user.is_reader:
        return None
    to_read = Q(state=Case.State.OPEN, image_count__gt=0) & (Q(assignee=user) | Q(assignee=None))
    for queue in queues_of(user):
        if queue.key in ("rescreen", "sign") and queue.unfinished:
            to_read |= queue.unfinished
    waiting = Queue("next", "Next", READERS, to_read, second_opinions=True)
    others = Case.objects.exclude(pk__in=[after.pk] if after else []).exclude(read_and_held())
    for cases in (others.filter(URGENT), others):
        if first := Worklist(user, cases).cases(waiting, 0, 1):
            return first[0]
    return None
