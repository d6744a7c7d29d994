"""Totals by day and by month, so that a year's report reads twelve rows however large the lab is."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from portal import __version__
from portal.cases.models import NOT_READ, Case
from portal.quality.marks import count_cases
from portal.quality.models import CountedCase, Counting, Totals
from portal.quality.period import Period
from portal.reports.blinding import withheld_from
from portal.reports.models import Recount, Report

NOTES_AT_ONCE = 5000


def sweep(at_start: bool) -> None:
    """It leaves a page little or nothing to count, and never holds up the other sweeps for long."""
    catch_up(months=6)


def catch_up(months: int | None = None) -> None:
    """Call it before reading any total or counted case."""
    rules = f"{__version__} {timezone.get_current_timezone_name()}"
    if not Counting.objects.filter(rules=rules).exists():
        _start_again(rules)
    counted = 0
    while counted != months and Recount.objects.exists():
        _count_one_month()
        counted += 1


def is_demo() -> bool:
    """Demo cases would skew a working lab's figures, so they count only until the first real case."""
    return not Case.objects.filter(is_demo=False).exclude(state__in=NOT_READ).exists()


def counted_for(user: object) -> QuerySet[CountedCase]:
    catch_up()
    return CountedCase.objects.filter(demo=is_demo()).exclude(case__in=withheld_from(user))


def monthly_counts(period: Period, demo: bool, without: Iterable[CountedCase]) -> dict[Period, Counter[str]]:
    counts: dict[Period, Counter[str]] = {piece: Counter() for piece in period.months()}
    of_month = {piece.since.replace(day=1): counter for piece, counter in counts.items()}
    parts = [piece for piece in counts if piece != Period.month(piece.since)]
    wanted = Q(whole_month=True, day__in=[piece.since for piece in counts if piece not in parts])
    for piece in parts:
        wanted |= Q(whole_month=False, day__range=piece.days)
    for day, found in Totals.objects.filter(wanted, demo=demo).values_list("day", "counts"):
        of_month[day.replace(day=1)].update(found)
    for case in without:
        of_month[case.day.replace(day=1)].subtract(case.marks.split())
    return counts


def _lock() -> Counting:
    return Counting.objects.select_for_update().get_or_create(pk=1)[0]


@transaction.atomic
def _start_again(rules: str) -> None:
    counting = _lock()
    if counting.rules == rules:
        return
    Totals.objects.all().delete()
    CountedCase.objects.all().delete()
    days = Report.objects.filter(version=1).datetimes("signed_at", "day")
    Recount.objects.bulk_create(Recount(signed_at=day) for day in days)
    counting.rules = rules
    counting.save()


@transaction.atomic
def _count_one_month() -> None:
    """A month at a time, so that a whole lab's recount never keeps a signer waiting for long."""
    _lock()
    notes = Recount.objects.order_by("signed_at").values_list("pk", "signed_at")[:NOTES_AT_ONCE]
    noted = {pk: timezone.localdate(at) for pk, at in notes}
    if not noted:
        return
    month = Period.month(min(noted.values()))
    noted = {pk: day for pk, day in noted.items() if day <= month.until}
    days = set(noted.values())
    signed = Q(*(Period(day, day).holds("signed_at") for day in days), _connector=Q.OR)
    cases = count_cases(Report.objects.filter(signed, version=1))
    CountedCase.objects.filter(day__in=days).delete()
    CountedCase.objects.bulk_create(cases, batch_size=500)

    by_day: dict[tuple[date, bool], Counter[str]] = defaultdict(Counter)
    for case in cases:
        by_day[case.day, case.demo].update(case.marks.split())
    _replace(days, by_day, whole_month=False)
    by_month: dict[tuple[date, bool], Counter[str]] = defaultdict(Counter)
    for total in Totals.objects.filter(whole_month=False, day__range=month.days):
        by_month[month.since, total.demo].update(total.counts)
    _replace({month.since}, by_month, whole_month=True)
    # A note that has been written meanwhile stays, and has its day counted once more.
    Recount.objects.filter(pk__in=noted).delete()


def _replace(days: set[date], counts: dict[tuple[date, bool], Counter[str]], *, whole_month: bool) -> None:
    Totals.objects.filter(whole_month=whole_month, day__in=days).delete()
    Totals.objects.bulk_create(
        Totals(day=day, whole_month=whole_month, demo=demo, counts=found)
        for (day, demo), found in counts.items()
    )
