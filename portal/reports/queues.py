"""The cases that wait for a reader at each step of sign-out."""

from django.db.models import Q, QuerySet

from portal.accounts.models import User
from portal.accounts.roles import Role
from portal.cases.models import Case
from portal.reports.blinding import asked_of, held_from
from portal.workload.models import is_trainee

RESCREENERS = (Role.RESCREENER, Role.PATHOLOGIST)
TO_SIGN = Q(state__in=(Case.State.REFERRED, Case.State.ATTENTION))


def to_rescreen(user: User) -> QuerySet[Case]:
    qualified = user.has_role(*RESCREENERS) and not is_trainee(user)
    return Case.objects.filter(held_from(user)) if qualified else Case.objects.none()


def second_opinions(user: User) -> QuerySet[Case]:
    return Case.objects.filter(pk__in=asked_of(user))
