"""The cases behind a figure."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import Http404

from portal.accounts.models import User
from portal.cases.models import Case
from portal.quality.backlog import backlog
from portal.quality.counting import is_demo
from portal.quality.figures import awaiting_rescreen, figures, look_backs_of, with_outcome
from portal.quality.period import Period
from portal.quality.tables import MOST_WAITING, titles
from portal.reports.blinding import withheld_from
from portal.workload.models import Screening


def cases_behind(user: User, period: Period, figure: str) -> tuple[str, QuerySet[Any]]:
    """The figure's title, and its cases. Only a figure that this reader's own report shows can be opened."""
    title = titles(figures(user, period, MOST_WAITING)).get(figure) if figure else None
    if title is None:
        raise Http404("The report has no such figure.")
    demo, withheld, (kind, _, which) = is_demo(), withheld_from(user), figure.partition(":")
    if kind == "waiting":
        cases = backlog(demo)[which]
    elif kind == "screened":
        screenings = Screening.objects.filter(period.holds("at"), reader=int(which))
        cases = Case.objects.filter(pk__in=screenings.values("case"))
    elif kind == "awaiting":
        cases = (
            awaiting_rescreen(demo, period).filter(Q(screener=int(which)) if which else Q()).order_by("pk")
        )
    elif kind == "look-backs":
        look_backs = with_outcome(look_backs_of(demo, withheld), period, which)
        cases = Case.objects.filter(pk__in=look_backs.values("case"))
        title += ". These are the cases that called for them"
    else:
        marked = Q(*(Q(counted__marks__contains=f" {mark} ") for mark in figure.split("|")), _connector=Q.OR)
        cases = Case.objects.filter(marked, counted__demo=demo, counted__day__range=period.days)
        cases = cases.order_by("-counted__day", "-pk")
    return title, cases.exclude(pk__in=withheld).select_related("patient", "counted__biopsy")
