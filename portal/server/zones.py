"""The lab's time zone. Each request, task, sweep and command looks it up as it starts."""

from contextlib import suppress
from functools import cache
from zoneinfo import ZoneInfoNotFoundError, available_timezones

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import DatabaseError
from django.utils import timezone


@cache
def zone_names() -> list[str]:
    return sorted(name for name in available_timezones() if name == "UTC" or "/" in name)


def validate_zone(name: str) -> None:
    if name not in zone_names():
        raise ValidationError("This is not a time zone. One is written like Africa/Nairobi.")


def follow_lab_zone(*args: object, **kwargs: object) -> None:
    """For this thread. Until the lab has chosen one, CYTODESK_TIME_ZONE holds."""
    timezone.deactivate()
    # If the database is down, the work that follows says so in its own way.
    with suppress(DatabaseError, ZoneInfoNotFoundError):
        if name := apps.get_model("accounts.Lab").objects.values_list("time_zone", flat=True).first():
            timezone.activate(name)
