"""The rows of long lists. Jinja draws them: in Django's own templates they take a third of the page."""

from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from typing import Any

from django.conf import settings
from django.template.defaultfilters import truncatechars
from django.urls import reverse
from django.utils import timezone
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

NEAR_DAYS = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}


def table(name: str, **context: Any) -> Markup:
    today = timezone.localdate()
    near = {today + timedelta(days): word for days, word in NEAR_DAYS.items()}
    return Markup(_templates().get_template(f"{name}.html").render(near=near, **context))


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(settings.ASSETS / "templates" / "rows")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, auto_reload=False)
    templates.globals["url"] = _url
    templates.filters |= {"day": _day, "moment": _moment, "truncatechars": truncatechars}
    return templates


@lru_cache(maxsize=4096)
def _url(name: str, *arguments: int) -> str:
    return reverse(name, args=arguments)


def _day(when: date, near: dict[date, str] | None = None) -> str:
    day = timezone.localdate(when) if isinstance(when, datetime) else when
    return (near or {}).get(day) or f"{day.day} {day:%b %Y}"


def _moment(when: datetime) -> str:
    return f"{_day(when)}, {timezone.localtime(when):%H:%M}"
