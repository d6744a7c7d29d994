"""The cases that wait for a reader at each step of sign-out."""

from django.db.models import QuerySet

from portal.accounts.models import User
from portal.accounts.roles import Role
from portal.cases.models import Case
from portal.reports.models import SecondOpinion


def to_rescreen(user: User) -> QuerySet[Case]:
    if not user.has_role(Role.RESCREENER, Role.PATHOLOGIST):
        return Case.objects.none()
    return Case.objects.filter(state=Case.State.RESCREEN).exclude(draw__screening__author=user)


def to_sign(user: User) -> QuerySet[Case]:
    if not user.has_role(Role.PATHOLOGIST):
        return Case.objects.none()
    return Case.objects.filter(state__in=(Case.State.REFERRED, Case.State.ATTENTION))


def second_opinions(user: User) -> QuerySet[Case]:
    return Case.objects.filter(pk__in=SecondOpinion.objects.filter(reader=user, answer=None).values("case"))
