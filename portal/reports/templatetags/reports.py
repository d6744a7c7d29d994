import re
from datetime import datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html

from portal.accounts.models import User
from portal.cases.models import Case
from portal.reports import bethesda, rescreen, second_opinions
from portal.reports.attention import changes_since_signing
from portal.reports.blinding import is_blind, readable_reports
from portal.reports.comparison import in_words
from portal.reports.drafts import draft_of
from portal.reports.findings import ENDOMETRIAL_CELLS, MAX_KEY_CELLS
from portal.reports.lookback import look_backs_for
from portal.reports.models import CannedComment, Draw, Opinion, Report
from portal.reports.steps import Step, open_steps

register = template.Library()

BUTTONS = {
    Step.RELEASE: "Release as negative",
    Step.REFER: "Refer to a pathologist",
    Step.RESCREEN: "Submit rescreen",
    Step.SECOND_OPINION: "Submit opinion",
    Step.SIGN: "Sign report",
    Step.AMEND: "Sign amendment",
    Step.UPHOLD: "The report stands",
}
CHOICES = ("Specimen", "Adequacy", "Change", "Organism", "Glandular")
# A closed menu shows only the first words.
SQUAMOUS = [
    (key, re.sub(r"(.*) \((.*)\)", r"\2: \1", str(words))) for key, words in bethesda.Squamous.choices
]


@register.simple_tag
def signout_for(user: User, case: Case) -> dict[str, Any]:
    """Everything that the report form shows this reader."""
    steps = open_steps(user, case)
    waiting = case.second_opinions.filter(answer=None).select_related("reader", "asked_by")
    return {
        "steps": steps,
        "buttons": [(step.value, BUTTONS[step]) for step in steps],
        "blind": is_blind(user, case),
        "report": readable_reports(user).filter(case=case).defer("fhir").first(),
        "changes": changes_since_signing(case) if Step.UPHOLD in steps else [],
        "rescreen_differs": _rescreen_differs(case) if Step.SIGN in steps else "",
        "opinions": list(second_opinions.opinions_seen_by(user, case)),
        "waiting": [(asked, second_opinions.may_withdraw(user, asked)) for asked in waiting],
        "colleagues": second_opinions.colleagues(user, case) if second_opinions.may_ask(user, case) else [],
        "missed": look_backs_for(user).filter(earlier=case, outcome="abnormal"),
        "choices": {name.lower(): getattr(bethesda, name).choices for name in CHOICES}
        | {"hpv": Case.Hpv.choices, "squamous": SQUAMOUS},
        "draft": draft_of(user, case).findings,
        "endometrial_cells": ENDOMETRIAL_CELLS,
        "canned": CannedComment.objects.all() if steps else [],
        "max_key_cells": MAX_KEY_CELLS,
    }


def _rescreen_differs(case: Case) -> str:
    draw = Draw.objects.filter(case=case).first()
    return (
        in_words(rescreen.disagreements(draw.rescreening, draw.screening))
        if draw and draw.rescreening
        else ""
    )


@register.filter
def specimen_details(opinion: Opinion) -> str:
    """What an opinion says besides its interpretation."""
    found = opinion.found
    parts = (
        found.specimen and bethesda.Specimen(found.specimen).label,
        found.satisfactory and bethesda.Adequacy(found.adequacy).label,
        found.hpv and f"HPV {Case.Hpv(found.hpv).label.lower()}",
    )
    return " · ".join(str(part) for part in parts if part)


@register.filter
def result_name(result: str) -> str:
    return str(bethesda.Result(result).label)


@register.filter
def moment(text: str | None) -> datetime | None:
    """A date in a report's frozen content."""
    return datetime.fromisoformat(text) if text else None


@register.filter
def result_tone(result: str) -> str:
    if result not in bethesda.ABNORMAL_RESULTS:
        return "normal" if result == bethesda.Result.NILM else ""
    return "low" if result in (bethesda.Result.ASC_US, bethesda.Result.LSIL) else "high"


@register.simple_tag
def signed_result(report: Report) -> str:
    return format_html(
        '<a class="badge confirmed {}" href="{}" title="The signed report">{}</a> '
        '<span class="small">{}by {}, {}</span>',
        result_tone(report.result),
        reverse("case-report", args=[report.case_id]),
        report.summary,
        "amended " if report.version > 1 else "",
        report.content["signed_by"],
        date_format(timezone.localdate(report.signed_at), "j M Y"),
    )
