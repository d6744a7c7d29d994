"""Reports that wait for an HPV result, and reports that call for a test."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from portal.accounts.models import Lab
from portal.cases.models import HPV_RESULTS, NOT_READ, Case, UnfiledHpv
from portal.cases.unfiled_hpv import unfiled_hpv
from portal.reports.bethesda import Squamous
from portal.reports.blinding import readable_reports
from portal.reports.findings import Findings
from portal.reports.models import Draft, Report

HELD = "HPV is pending, and this lab holds reports until the result arrives"
REFLEX_DAYS = 180  # long after any vial has been thrown away


def is_held(case: Case, findings: Findings) -> bool:
    return case.hpv == Case.Hpv.PENDING and findings.hpv not in HPV_RESULTS and Lab.current().hold_for_hpv


def why_held(case: Case, findings: Findings) -> str:
    """What keeps a cytotechnologist from releasing it."""
    if is_held(case, findings):
        return HELD
    if unfiled_hpv(case) and Lab.current().hold_for_hpv:
        return (
            "An HPV result came and is not filed, and this lab holds reports until a lab admin has settled it"
        )
    return ""


def read_and_held() -> Q:
    """The cases that someone has read, and can do no more about until the result arrives."""
    holding = Exists(Lab.objects.filter(hold_for_hpv=True))
    drafted = Exists(Draft.objects.filter(case=OuterRef("pk")))
    unfiled = Exists(UnfiledHpv.objects.filter(case=OuterRef("pk")))
    return Q(holding, drafted, Q(hpv=Case.Hpv.PENDING) | Q(unfiled), state=Case.State.OPEN)


def awaiting_hpv() -> QuerySet[Case]:
    states = set(Case.State) - set(NOT_READ)
    return Case.objects.filter(hpv=Case.Hpv.PENDING, state__in=states).order_by("received_at", "pk")


def needing_reflex(actor: object) -> QuerySet[Report]:
    """Recent reports of ASC-US with no HPV result, and with no test under way."""
    recent = readable_reports(actor).filter(signed_at__gte=timezone.now() - timedelta(days=REFLEX_DAYS))
    untested = ("", Case.Hpv.NOT_DONE)
    return (
        recent.current()
        .filter(findings__squamous=Squamous.ASC_US.value, case__hpv__in=untested)
        .exclude(findings__hpv__in=[result.value for result in HPV_RESULTS])
        .order_by("signed_at")
    )
