"""Asking a colleague for a blind second opinion. They answer through signout.take_step."""

from django.db import transaction
from django.db.models import QuerySet

from annotations.models import Cell, Review
from portal.accounts.models import User
from portal.accounts.roles import READERS, Role, require
from portal.audit.trail import record
from portal.cases.models import NOT_READ, Case, lock
from portal.refusals import Conflict, Refused
from portal.reports.attention import reconsider
from portal.reports.blinding import is_blind
from portal.reports.models import Opinion, SecondOpinion


def colleagues(user: User, case: Case) -> QuerySet[User]:
    """The readers who have said nothing yet about this case."""
    reviewed = Cell.objects.touched().filter(image__in=case.images())
    return (
        User.objects.readers()
        .exclude(pk=user.pk)
        .exclude(pk__in=case.opinions.values("author"))
        .exclude(pk__in=case.second_opinions.values("reader"))
        .exclude(pk__in=Review.objects.filter(cell__in=reviewed).values("reader"))
    )


def may_ask(user: User, case: Case) -> bool:
    return case.state not in (Case.State.RESCREEN, *NOT_READ) and not is_blind(user, case)


def opinions_seen_by(user: User, case: Case) -> QuerySet[Opinion]:
    require(user, *READERS)
    return case.opinions.none() if is_blind(user, case) else case.opinions.select_related("author")


@transaction.atomic
def ask(user: User, case: Case, reader_id: int) -> SecondOpinion:
    require(user, *READERS)
    case = lock(case)
    if not may_ask(user, case):
        raise Conflict("This case is being read blind. Ask once that is done.", code="not_now")
    reader = colleagues(user, case).filter(pk=reader_id).first()
    if reader is None:
        raise Refused("Choose a reader who has not yet read this case, nor been asked.")
    asked = case.second_opinions.create(asked_by=user, reader=reader)
    record(user, "second_opinion.asked", case, reader=reader.username)
    return asked


def may_withdraw(user: User, asked: SecondOpinion) -> bool:
    # The reader who was asked cannot, since that would lift their own blind.
    return user != asked.reader and (user == asked.asked_by or user.has_role(Role.PATHOLOGIST))


@transaction.atomic
def withdraw(user: User, asked: SecondOpinion) -> None:
    require(user, *READERS)
    if not may_withdraw(user, asked):
        raise Refused("Only the reader who asked, or another pathologist, can withdraw the request.")
    case = lock(asked.case)
    if not case.second_opinions.filter(pk=asked.pk, answer=None).delete()[0]:
        raise Conflict("This request has already been answered or withdrawn.", code="stale")
    record(user, "second_opinion.withdrawn", case, reader=asked.reader.username)
    reconsider(case)  # Any labels that the reader left are heard now.
