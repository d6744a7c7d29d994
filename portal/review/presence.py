"""Who else has a case open."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from portal.accounts.models import User
from portal.cases.models import Case
from portal.review.models import Presence

# A browser runs a hidden tab's timers only once a minute.
LAPSES_AFTER = timedelta(seconds=75)


def arrive(user: User, case: Case) -> None:
    here = Presence(case=case, user=user, seen_at=timezone.now())
    Presence.objects.bulk_create(
        [here], update_conflicts=True, unique_fields=["case", "user"], update_fields=["seen_at"]
    )


def leave(user: User, case: Case) -> None:
    Presence.objects.filter(case=case, user=user).delete()


def others_in(user: User, cases: Iterable[Case]) -> dict[int, list[str]]:
    """Their names, by case id."""
    ids = [case.pk for case in cases]
    present = Presence.objects.filter(case__in=ids, seen_at__gt=timezone.now() - LAPSES_AFTER)
    names = defaultdict(list)
    for presence in present.exclude(user=user).select_related("user").order_by("user__name"):
        names[presence.case_id].append(str(presence.user))
    return names
