"""Which case a bench showed, and when. A watched folder's pictures are filed by this record alone."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import READERS, require
from portal.audit.trail import record
from portal.bench.models import Bench, Objective, Sitting
from portal.cases.models import Case
from portal.refusals import Conflict

# A browser lets a hidden page speak only once a minute.
LONGEST_SILENCE = timedelta(seconds=90)
# A camera's software may save a picture this long after it was taken.
SLOWEST_SAVE = timedelta(seconds=10)


class Owner(NamedTuple):
    case: Case
    objective: Objective | None


def latest_sitting(bench: Bench) -> Sitting | None:
    return bench.sittings.order_by("seen_at", "id").last()


def open_sitting(bench: Bench) -> Sitting | None:
    last = latest_sitting(bench)
    return last if last and not last.closed and timezone.now() - last.seen_at <= LONGEST_SILENCE else None


@transaction.atomic
def sit(
    user: User,
    bench: Bench,
    *,
    case: Case,
    objective: Objective | None,
    tab: UUID,
    opening: bool = False,
    take_over: bool = False,
) -> Sitting:
    """A page says that it shows this case: first when it is `opening`, and then every few seconds."""
    require(user, *READERS)
    Bench.objects.select_for_update().get(pk=bench.pk)
    now, last, live = timezone.now(), latest_sitting(bench), open_sitting(bench)
    goes_on = last is not None and not last.closed and (last.tab, last.case_id) == (tab, case.pk)
    if not (goes_on or opening):
        raise Conflict(f"This case is no longer the one that is open at {bench}.", code="closed")
    if live and live.reader != user and not take_over:
        raise Conflict(f"{live.reader} has a case open at {bench}.", code="in_use")
    if goes_on and live:
        live.seen_at = now
        live.save(update_fields=["seen_at"])
        if live.objective == objective:
            return live
    if not goes_on:
        record(user, "bench.opened", case, bench=bench.name)
    if last:
        Sitting.objects.filter(pk=last.pk).update(closed=True)
    return Sitting.objects.create(
        bench=bench, case=case, reader=user, objective=objective, tab=tab, opened_at=now, seen_at=now
    )


def leave(user: User, **which: object) -> None:
    Sitting.objects.filter(reader=user, closed=False, **which).update(closed=True)


def known_until(bench: Bench) -> datetime:
    """Up to this moment, the record is complete. Of a later one, the open page has yet to speak."""
    live = open_sitting(bench)
    return live.seen_at if live else timezone.now()


def owner_between(bench: Bench, start: datetime, end: datetime) -> Owner | None:
    """The case that was open all this while, if no other was open just before."""
    near = _near(bench, start, end)
    during = (
        list(near.filter(seen_at__gte=start))
        if len(near.values("case").order_by().distinct()[:2]) == 1
        else []
    )
    if not during:
        return None
    unbroken = all(earlier.seen_at >= later.opened_at for earlier, later in pairwise(during))
    if not (unbroken and during[0].opened_at <= start and end <= during[-1].seen_at):
        return None
    one_objective = len({sitting.objective_id for sitting in during}) == 1
    return Owner(during[0].case, during[0].objective if one_objective else None)


def cases_open_at(bench: Bench, moment: datetime) -> list[Case]:
    """With any that was open just before."""
    return list(dict.fromkeys(sitting.case for sitting in _near(bench, moment, moment)))


def cases_around(bench: Bench, moment: datetime) -> list[Case]:
    """The last case to be closed before the moment, and the one that was open then or next."""
    sittings = bench.sittings.select_related("case__patient").order_by("seen_at", "id")
    around = (sittings.filter(seen_at__lt=moment).last(), sittings.filter(seen_at__gte=moment).first())
    return list(dict.fromkeys(sitting.case for sitting in around if sitting))


def _near(bench: Bench, start: datetime, end: datetime) -> QuerySet[Sitting]:
    return bench.sittings.filter(seen_at__gte=start - SLOWEST_SAVE, opened_at__lte=end).order_by(
        "seen_at", "id"
    )
