"""The cases that are waiting now, whatever the report's period."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from portal.cases.indexes import BY_AGE, BY_RANK, UNFINISHED, URGENT
from portal.cases.models import NOT_READ, Case

STATES = [state for state in Case.State if state not in (Case.State.SIGNED, *NOT_READ)]
AGES = {"Under 1 day": (0, 1), "1 to 3 days": (1, 3), "3 to 7 days": (3, 7), "Over 7 days": (7, None)}
URGENT_CASES = "Urgent"


def backlog(demo: bool) -> dict[str, QuerySet[Case]]:
    """By step, by age, and those that are urgent. Each is in the order of the index that finds it."""
    now = timezone.now()
    waiting = Case.objects.filter(UNFINISHED, is_demo=demo).exclude(state__in=NOT_READ).order_by(*BY_AGE)
    groups = {str(state.label): waiting.filter(state=state) for state in STATES}
    for name, (low, high) in AGES.items():
        older = waiting.filter(received_at__lte=now - timedelta(low)) if low else waiting
        groups[name] = older.filter(received_at__gt=now - timedelta(high)) if high else older
    return groups | {URGENT_CASES: waiting.filter(URGENT).order_by(*BY_RANK)}
