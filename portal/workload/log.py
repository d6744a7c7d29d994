"""The daily log. It fills itself as a reader reports, warns near a limit, and then stops."""

from datetime import date, datetime, time, timedelta

from django.db import transaction
from django.db.models import Max, Sum
from django.utils import timezone

from portal.accounts.models import User
from portal.accounts.roles import Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.models import Case
from portal.refusals import Conflict, Refused
from portal.workload.models import (
    HOURS_AHEAD_TO_STOP,
    HOURS_AHEAD_TO_WARN,
    MOST_AN_HOUR,
    Limits,
    Screening,
    WorkDay,
)

SUPERVISORS = (Role.ADMIN, Role.PATHOLOGIST)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
LONGEST_SLIDE = timedelta(minutes=30)  # A longer gap between two reports is a break.
WARN_AT = 0.9  # of the daily limit
ENTER_HOURS = "If you have screened for longer, enter your hours under Quality, Workload."


def log_screening(reader: User, case: Case, *, may_stop: bool) -> str:
    """Count the case's slides, in the transaction that reports them. Gives a warning, if one is due."""
    if case.is_demo or case.screenings.filter(reader=reader).exists():
        return ""
    lock_reader(reader)
    now, limits, slides = timezone.now(), Limits.of(reader), max(case.slide_links.count(), 1)
    line = line_of(limits, timezone.localdate(now))
    line.daily_limit, line.hourly_limit = limits.daily_limit, limits.hourly_limit
    last = Screening.objects.filter(reader=reader).order_by("-at").values_list("at", flat=True).first()
    spent = (now - last) / HOUR if last and now - last <= LONGEST_SLIDE else slides / MOST_AN_HOUR
    line.slides += slides
    line.hours += spent
    line.measured_hours += spent
    total = slides_in_24_hours(reader) + slides
    # A pathologist is the supervisor, and is only warned until someone has set her limits.
    may_stop = may_stop and not (reader.is_pathologist and limits.reviewed_at is None)
    if may_stop and total > limits.daily_limit:
        raise Conflict(_daily_stop(limits, slides), code="workload_limit")
    if may_stop and line.hours_ahead > HOURS_AHEAD_TO_STOP:
        resume = _may_go_on(_pace_allows(line, slides, spent, last))
        raise Conflict(f"This would make {_pace(line)} {resume} {ENTER_HOURS}", code="workload_limit")
    line.save()
    Screening.objects.create(reader=reader, case=case, slides=slides, at=now)
    return _warning(limits, line, total)


def warning_for(reader: User) -> str:
    """Empty unless she is near a limit now."""
    limits = Limits.of(reader)
    return _warning(limits, line_of(limits, timezone.localdate()), slides_in_24_hours(reader))


def slides_in_24_hours(reader: User) -> int:
    """Slides for other employers have no time of day, so the larger of today's and yesterday's counts."""
    now = timezone.now()
    here = Screening.objects.filter(reader=reader, at__gt=now - DAY).aggregate(n=Sum("slides", default=0))
    days = WorkDay.objects.filter(reader=reader, day__gte=timezone.localdate(now) - DAY)
    return int(here["n"] + days.aggregate(n=Max("slides_elsewhere", default=0))["n"])


def check_may_see(user: User, reader: User) -> None:
    if user != reader:
        require(user, *SUPERVISORS)


@transaction.atomic
def correct_log(user: User, reader: User, day: date, **values: float) -> WorkDay:
    """Set a day's `hours`, `slides_elsewhere` or `hours_elsewhere`. Slides screened here cannot be edited."""
    check_may_see(user, reader)
    now = timezone.localtime()
    if day > now.date():
        raise Refused("That day has not come yet.")
    lock_reader(reader)
    line = line_of(Limits.of(reader), day)
    line.save()
    hours = values.get("hours", line.hours) + values.get("hours_elsewhere", line.hours_elsewhere)
    passed = now.hour + now.minute / 60 if day == now.date() else 24
    if hours > max(passed, line.hours + line.hours_elsewhere):
        raise Refused("That is more hours than the day has had. Enter only those that have been worked.")
    if changes := apply_changes(line, values):
        record(user, "workload.corrected", line, **changes)
    return line


def line_of(limits: Limits, day: date) -> WorkDay:
    return WorkDay.objects.filter(reader=limits.reader, day=day).first() or WorkDay(
        reader=limits.reader, day=day, daily_limit=limits.daily_limit, hourly_limit=limits.hourly_limit
    )


def lock_reader(reader: User) -> None:
    """It makes a reader's simultaneous reports count each other."""
    User.objects.select_for_update(no_key=True).get(pk=reader.pk)


def _daily_stop(limits: Limits, slides: int) -> str:
    now = timezone.now()
    # Each count of slides, with the moment at which it stops counting.
    screenings = Screening.objects.filter(reader=limits.reader, at__gt=now - DAY)
    here = [(one.at + DAY, one.slides) for one in screenings]
    days = WorkDay.objects.filter(reader=limits.reader, day__gte=timezone.localdate(now) - DAY)
    away = [(_midnight(one.day + 2 * DAY), one.slides_elsewhere) for one in days]

    def counted(at: datetime) -> tuple[int, int]:
        elsewhere = max((n for until, n in away if until > at), default=0)
        return elsewhere + sum(n for until, n in here if until > at), elsewhere

    total, elsewhere = counted(now)
    others = f", {elsewhere} of them for other employers" if elsewhere else ""
    free = [at for at, _ in here + away if counted(at)[0] + slides <= limits.daily_limit]
    return (
        f"You have screened {total} slides in 24 hours{others}, and your limit is {limits.daily_limit}. "
        f"{_may_go_on(min(free, default=None))} Your log is under Quality, Workload."
    )


def _pace_allows(line: WorkDay, slides: int, spent: float, last: datetime | None) -> datetime:
    """When these slides would no longer be too fast."""
    needed = (spent + line.hours_ahead - HOURS_AHEAD_TO_STOP) * HOUR
    if last and timezone.now() < last + needed <= last + LONGEST_SLIDE:
        return last + needed
    if last and needed <= slides / MOST_AN_HOUR * HOUR:
        return last + LONGEST_SLIDE
    return _midnight(line.day + DAY)


def _may_go_on(at: datetime | None) -> str:
    if at is None:
        return "Leave this case to a colleague."
    at = timezone.localtime(at + timedelta(seconds=59))  # Up to the next whole minute.
    return f"Leave this case to a colleague, or go on at {at:%H:%M} on {at.day} {at:%b}."


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time()))


def _warning(limits: Limits, line: WorkDay, total: int) -> str:
    if total >= limits.daily_limit:
        return f"You have reached your limit of {limits.daily_limit} slides in 24 hours. Screen no more now."
    if total >= WARN_AT * limits.daily_limit:
        return f"You have screened {total} of your {limits.daily_limit} slides in 24 hours."
    if line.hours_ahead > HOURS_AHEAD_TO_WARN:
        return f"Slow down: you have screened {_pace(line)} {ENTER_HOURS}"
    return ""


def _pace(line: WorkDay) -> str:
    done = f"{line.slides} slides in {line.hours:.1f} hours today"
    return f"{done}, and your limit is {line.hourly_limit:g} an hour."
