from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils.html import format_html

from annotations.review.counting import count_up_to
from portal.accounts.models import User
from portal.accounts.roles import Role
from portal.cases.patients import Patient
from portal.quality import follow_up
from portal.quality.discrepancies import discrepancies
from portal.quality.history.wordings import ungraded
from portal.quality.models import CountedCase
from portal.quality.period import Period
from portal.quality.tables import Cell
from portal.reports.blinding import figures_withheld_from
from portal.reports.history import past_results
from portal.reports.lookback import readable_look_backs

register = template.Library()

MOST_IN_A_TAB = 99


@register.inclusion_tag("quality/tabs.html")
def quality_tabs(user: User, current: str) -> dict[str, Any]:
    tabs: list[tuple[str, str, Any]] = [("Report", "quality", None)]
    if user.is_reader:
        open_pairs = discrepancies(user).filter(correlation=CountedCase.Correlation.OPEN)
        tabs.append(("Look-backs", "look-backs", readable_look_backs(user).due()))
        tabs.append(("Discrepancies", "discrepancies", open_pairs))
    if user.has_role(Role.PATHOLOGIST):
        tabs.append(("Biopsies to grade", "biopsies-to-grade", ungraded(user)))
    tabs.append(("Follow-up", "follow-up", follow_up.overdue(user, follow_up.months_allowed())))
    tabs += [("Recommendations", "recommendations", None), ("Workload", "workload", None)]
    withheld = figures_withheld_from(user)
    return {
        "current": current,
        "tabs": [
            (title, name, None if queue is None or withheld else count_up_to(MOST_IN_A_TAB, queue))
            for title, name, queue in tabs
        ],
    }


@register.simple_tag
def figure(cell: Cell, period: Period, cases_url: str) -> str:
    """A figure, as a link to its cases."""
    if cell.is_empty:
        return format_html('<span class="muted">{}</span>', cell.text)
    if not (cell.url or cell.figure):
        return format_html("{}", cell.text)
    url = cell.url or f"{cases_url}?{urlencode({'figure': cell.figure})}&{(cell.period or period).query}"
    return format_html('<a href="{}">{}</a>', url, cell.text)


@register.inclusion_tag("quality/history.html")
def patient_history(patient: Patient, user: User) -> dict[str, Any]:
    return {"patient": patient, "user": user, "results": past_results(patient, user)}
