"""The period that a page's or the API's query asks for."""

from typing import Any

from django.utils import timezone
from rest_framework import serializers

from portal.quality.period import Period
from portal.refusals import Refused

FIRST_YEAR, LAST_YEAR, MOST_YEARS = 2000, 2999, 30


class PeriodSerializer(serializers.Serializer[None]):
    year = serializers.IntegerField(
        min_value=FIRST_YEAR, max_value=LAST_YEAR, required=False, help_text="Default: this one."
    )
    since = serializers.DateField(required=False, help_text="The first day, in place of a year.")
    until = serializers.DateField(required=False, help_text="The last day. Default: today.")


def period_in(query: Any) -> Period:
    given = PeriodSerializer(data={name: value for name, value in query.items() if value})
    if not given.is_valid():
        raise Refused("Give a year as four digits, from 2000 on, or dates as YYYY-MM-DD.", code="invalid")
    values, today = given.validated_data, timezone.localdate()
    if not values.keys() & {"since", "until"}:
        return Period.year(values.get("year", today.year))
    until = values.get("until", today)
    since = values.get("since", until.replace(month=1, day=1))
    if since > until:
        raise Refused("The first day is after the last.", code="invalid")
    if since.year < FIRST_YEAR or until.year > min(LAST_YEAR, since.year + MOST_YEARS):
        raise Refused(
            f"Choose dates from {FIRST_YEAR} on, within {MOST_YEARS} years of each other.", code="invalid"
        )
    return Period(since, until)
