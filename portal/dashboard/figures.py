"""The dashboard's numbers. A case counts once, in the year that it was first signed, as it now stands."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from django.db.models import Count, Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import STAFF, Role, require
from portal.cases.models import Case
from portal.reports.bethesda import ABNORMAL_RESULTS, Result, Squamous
from portal.reports.blinding import blind_case_ids
from portal.reports.models import Draw, LookBack, Opinion, Report

ASC = (Squamous.ASC_US, Squamous.ASC_H)
SIL = (Squamous.LSIL, Squamous.HSIL, Squamous.HSIL_INVASION, Squamous.SCC)
AGES = (("Under 1 day", 0, 1), ("1 to 3 days", 1, 3), ("3 to 7 days", 3, 7), ("Over 7 days", 7, 36_500))
FIRST_READINGS = (Opinion.Step.RELEASE, Opinion.Step.REFER, Opinion.Step.SIGN)

Call = tuple[str, str]  # a result, and the squamous finding under it


@dataclass(frozen=True)
class Tally:
    """The calls of the whole lab, or of one reader."""

    name: str
    cases: int
    abnormal_percent: float | None
    unsatisfactory_percent: float | None
    asc_sil_ratio: float | None
    agreement_percent: float | None
    negatives: int
    rescreened: int
    rescreened_percent: float | None
    upgraded: int


@dataclass(frozen=True)
class Turnaround:
    name: str
    cases: int
    median_days: float | None
    p90_days: float | None


@dataclass(frozen=True)
class Counted:
    name: str
    cases: int


@dataclass(frozen=True)
class Yield:
    """What the rescreens of one kind of draw found."""

    name: str
    rescreened: int
    upgraded: int
    upgraded_percent: float | None


@dataclass(frozen=True)
class Figures:
    year: int
    demo: bool
    left_out_as_blind: int
    backlog: int
    urgent: int
    open_look_backs: int
    backlog_by_state: list[Counted]
    backlog_by_age: list[Counted]
    turnaround: Turnaround
    turnaround_by_month: list[Turnaround]
    results: list[Counted]
    lab: Tally
    readers: list[Tally]
    draws: list[Yield]


def years() -> list[int]:
    now, first = timezone.localtime(), Report.objects.aggregate(first=Min("signed_at"))["first"]
    return list(range(now.year, timezone.localtime(first or now).year - 1, -1))


def figures(user: User, year: int) -> Figures:
    """Admins and pathologists see every reader, and a cytotechnologist only themselves."""
    require(user, *STAFF)
    # Demo cases would skew a working lab's figures, so they count only until the first real case.
    own = Case.objects.exclude(state=Case.State.ARCHIVE)
    demo = not own.filter(is_demo=False).exists()
    cases = own.filter(is_demo=demo)
    waiting = cases.exclude(state__in=(Case.State.SIGNED, Case.State.CANCELLED))
    # In a small lab, or early in the year, a total would give away the result of a case being read blind.
    blind = blind_case_ids(user)
    of_the_year = Report.objects.filter(version=1, signed_at__year=year, case__in=cases)
    originals = of_the_year.exclude(case__in=blind)
    signed = originals.values("case")

    current = Report.objects.current().filter(case__in=signed)
    final = {
        case: (result, sq) for case, result, sq in current.values_list("case", "result", "findings__squamous")
    }
    draws = _draws(signed)
    by_result = Counter(result for result, _ in final.values())
    times = list(originals.values_list("case__received_at", "signed_at"))
    readers = _readers(signed, final, draws)
    if not user.has_role(Role.ADMIN, Role.PATHOLOGIST):
        readers = {pk: tally for pk, tally in readers.items() if pk == user.pk}
    by_state = dict(waiting.order_by().values_list("state").annotate(Count("id")))
    return Figures(
        year=year,
        demo=demo and cases.exists(),
        left_out_as_blind=of_the_year.filter(case__in=blind).count(),
        backlog=sum(by_state.values()),
        urgent=waiting.filter(priority=Case.Priority.URGENT).count(),
        open_look_backs=LookBack.objects.due().filter(case__in=cases).exclude(case__in=blind).count(),
        backlog_by_state=[
            Counted(str(state.label), by_state.get(state, 0))
            for state in Case.State
            if state not in (Case.State.SIGNED, Case.State.ARCHIVE, Case.State.CANCELLED)
        ],
        backlog_by_age=_by_age(waiting),
        turnaround=_turnaround(str(year), times),
        turnaround_by_month=_by_month(year, times),
        results=[Counted(str(result.label), by_result[result]) for result in Result],
        lab=_tally("Whole lab", final, None, draws),
        readers=sorted(readers.values(), key=lambda tally: tally.name),
        draws=[_yield(ground, draws) for ground in Draw.Ground],
    )


def _by_age(waiting: QuerySet[Case]) -> list[Counted]:
    now = timezone.now()
    older = {
        f"over_{days}": Count("id", filter=Q(received_at__lte=now - timedelta(days)) if days else None)
        for days in {days for _, *limits in AGES for days in limits}
    }
    counts = waiting.aggregate(**older)
    return [Counted(name, counts[f"over_{low}"] - counts[f"over_{high}"]) for name, low, high in AGES]


def _turnaround(name: str, times: list[tuple[datetime, datetime]]) -> Turnaround:
    days = [max((signed - received) / timedelta(days=1), 0) for received, signed in times]
    median, p90 = (
        (round(float(value), 2) for value in np.percentile(days, [50, 90])) if days else (None, None)
    )
    return Turnaround(name, len(days), median, p90)


def _by_month(year: int, times: list[tuple[datetime, datetime]]) -> list[Turnaround]:
    months = defaultdict(list)
    for received, signed in times:
        months[timezone.localtime(signed).month].append((received, signed))
    return [_turnaround(f"{datetime(year, month, 1):%b}", months[month]) for month in range(1, 13)]


def _draws(signed: Any) -> list[dict[str, Any]]:
    """A negative was upgraded if it was rescreened, and the next report then named an abnormality."""
    since = Report.objects.filter(case=OuterRef("case"), signed_at__gte=OuterRef("rescreening__at"))
    first_result = since.order_by("version").values("result")[:1]
    draws = Draw.objects.filter(case__in=signed).annotate(reported=Subquery(first_result))
    return [dict(draw) for draw in draws.values("screening__author", "rescreening", "reported", "ground")]


def _yield(ground: Draw.Ground, draws: list[dict[str, Any]]) -> Yield:
    rescreened = [draw for draw in draws if draw["ground"] == ground and draw["rescreening"]]
    upgraded = sum(draw["reported"] in ABNORMAL_RESULTS for draw in rescreened)
    return Yield(str(ground.label), len(rescreened), upgraded, _share(100 * upgraded, len(rescreened)))


def _readers(signed: Any, final: dict[int, Call], draws: list[dict[str, Any]]) -> dict[int, Tally]:
    """Rescreens and second opinions are left out, since their cases are not a fair sample."""
    calls: dict[int, dict[int, Call]] = defaultdict(dict)
    opinions = Opinion.objects.filter(case__in=signed, step__in=FIRST_READINGS).exclude(result="")
    for author, case, result, squamous in opinions.values_list(
        "author", "case", "result", "findings__squamous"
    ):
        calls[author].setdefault(case, (result, squamous))
    return {
        pk: _tally(str(reader), calls[pk], final, [draw for draw in draws if draw["screening__author"] == pk])
        for pk, reader in User.objects.in_bulk(calls).items()
    }


def _tally(
    name: str, calls: dict[int, Call], final: dict[int, Call] | None, draws: list[dict[str, Any]]
) -> Tally:
    results = Counter(result for result, _ in calls.values())
    squamous = Counter(finding for _, finding in calls.values())
    examined = len(calls) - results[Result.REJECTED]
    rescreened = [draw for draw in draws if draw["rescreening"]]
    agreed = final and sum(final[case][0] == result for case, (result, _) in calls.items())
    return Tally(
        name=name,
        cases=len(calls),
        abnormal_percent=_share(100 * sum(results[result] for result in ABNORMAL_RESULTS), examined),
        unsatisfactory_percent=_share(100 * results[Result.UNSATISFACTORY], examined),
        asc_sil_ratio=_share(sum(squamous[one] for one in ASC), sum(squamous[one] for one in SIL)),
        agreement_percent=_share(100 * agreed, len(calls)) if isinstance(agreed, int) else None,
        negatives=len(draws),
        rescreened=len(rescreened),
        rescreened_percent=_share(100 * len(rescreened), len(draws)),
        upgraded=sum(draw["reported"] in ABNORMAL_RESULTS for draw in rescreened),
    )


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 2) if whole else None
