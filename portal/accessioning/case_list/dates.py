"""Reading a column of dates without ever guessing which number is the day."""

import re
from collections.abc import Sequence
from datetime import date, datetime

from dateutil import parser
from django.utils import timezone

from portal.accessioning.case_list.sheets import Value

DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"
YOUNGEST_PATIENT = 10

_NUMERIC = re.compile(r"(\d{1,2})[./ -] ?(\d{1,2})[./ -] ?(\d{4}|\d{2})(?!\d)\.?(.*)")
_YEAR_FIRST = re.compile(r"(19|20)\d\d(\D|\d{4}$)")
_ISO = re.compile(r"(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}")
_MONTH_NAME = re.compile(r"[A-Za-z]{3}")


def _pairs(values: Sequence[Value]) -> list[tuple[int, int, str]]:
    matches = (_NUMERIC.fullmatch(value) for value in values if isinstance(value, str))
    return [(int(match[1]), int(match[2]), match[0]) for match in matches if match]


def proven_orders(values: Sequence[Value]) -> set[str]:
    """The orders that some date of the column can only be read in."""
    pairs = _pairs(values)
    day_first = {DAY_FIRST for first, second, _ in pairs if second <= 12 < first <= 31}
    return day_first | {MONTH_FIRST for first, second, _ in pairs if first <= 12 < second <= 31}


def ambiguous_example(values: Sequence[Value]) -> str | None:
    return next(
        (text for first, second, text in _pairs(values) if first != second and max(first, second) <= 12), None
    )


def half_converted(values: Sequence[Value]) -> bool:
    """A spreadsheet set to the other order swaps the dates it can, and leaves the others as text."""
    converted = [value for value in values if isinstance(value, date)]
    return bool(converted and proven_orders(values)) and all(value.day <= 12 for value in converted)


def read_date(value: Value, order: str | None, *, birth: bool = False) -> datetime:
    """Raises ValueError unless the value gives a day, a month and a year."""
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    text = value
    if match := _NUMERIC.fullmatch(value):
        day, month = (match[2], match[1]) if order == MONTH_FIRST else (match[1], match[2])
        year = int(match[3]) if len(match[3]) == 4 else _full_year(int(match[3]), birth)
        text = f"{date(year, int(month), int(day))}{match[4]}"
    elif not (_YEAR_FIRST.match(value) or _MONTH_NAME.search(value)):
        raise ValueError(value)
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    # What the text leaves out is taken from the default, so two defaults expose it.
    moment, other = (
        parser.parse(text, default=default) for default in (datetime(1, 1, 1), datetime(4, 3, 3))
    )
    if moment != other or (_YEAR_FIRST.match(text) and re.match(r"\d{4}\D(1[3-9]|[23]\d)\D", text)):
        raise ValueError(value)
    if not re.search(r"\d{4}", text):
        moment = moment.replace(year=_full_year(moment.year % 100, birth))
    if moment.year < 1900:
        raise ValueError(value)
    return moment


def _full_year(two_digits: int, birth: bool) -> int:
    latest = timezone.localdate().year + (-YOUNGEST_PATIENT if birth else 1)
    return latest - (latest - two_digits) % 100
