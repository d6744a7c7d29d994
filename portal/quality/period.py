"""A range of days, in the lab's time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from urllib.parse import urlencode

from dateutil.relativedelta import relativedelta
from django.db.models import Q
from django.utils import timezone

DAY, MONTH = timedelta(days=1), relativedelta(months=1)


@dataclass(frozen=True)
class Period:
    since: date
    until: date  # included

    def __str__(self) -> str:
        if self == Period.year(self.since.year):
            return str(self.since.year)
        return " to ".join(f"{day.day} {day:%b %Y}" for day in dict.fromkeys((self.since, self.until)))

    @classmethod
    def year(cls, year: int) -> "Period":
        return cls(date(year, 1, 1), date(year, 12, 31))

    @classmethod
    def month(cls, day: date) -> "Period":
        return cls(day.replace(day=1), day.replace(day=1) + MONTH - DAY)

    @property
    def query(self) -> str:
        return urlencode({"since": self.since, "until": self.until})

    @property
    def days(self) -> tuple[date, date]:
        return self.since, self.until

    def months(self) -> list["Period"]:
        """The first and the last may be parts of a month."""
        pieces, start = [], self.since
        while start <= self.until:
            pieces.append(Period(start, min(Period.month(start).until, self.until)))
            start = pieces[-1].until + DAY
        return pieces

    def holds(self, field: str) -> Q:
        """For a field of moments. Unlike a test of its date, this can use an index."""
        start, end = (
            timezone.make_aware(datetime.combine(d, time())) for d in (self.since, self.until + DAY)
        )
        return Q((f"{field}__gte", start), (f"{field}__lt", end))
