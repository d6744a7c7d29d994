"""A patient's results: those signed here, and those in the archive."""

from datetime import date
from typing import NamedTuple

from django.urls import reverse
from django.utils import timezone

from portal.cases.models import Case, CaseQuerySet, Patient
from portal.reports.bethesda import Result
from portal.reports.blinding import blind_to
from portal.reports.models import Report, ReportQuerySet


class EarlierResult(NamedTuple):
    summary: str
    day: date | None
    url: str


def results_of(patient: Patient, viewer: object = None) -> ReportQuerySet:
    """The current report of each of her cases, newest first, less any that the viewer must read blind."""
    reports = Report.objects.current().filter(case__patient=patient).exclude(blind_to(viewer, "case__"))
    return reports.select_related("case").defer("content", "fhir").order_by("-case__received_at", "-id")


def archived(patient: Patient) -> CaseQuerySet:
    return Case.objects.filter(patient=patient, state=Case.State.ARCHIVE)


def earlier_results(case: Case, viewer: object = None) -> list[EarlierResult]:
    """Newest first. An archive case with no date comes last."""
    signed = [
        EarlierResult(
            report.summary,
            timezone.localdate(report.signed_at),
            reverse("case-report", args=[report.case_id]),
        )
        for report in results_of(case.patient, viewer).exclude(case=case)
    ]
    old = [
        EarlierResult(Result(each.known_result).label, each.collected_on, each.get_absolute_url())
        for each in archived(case.patient).exclude(pk=case.pk).exclude(known_result="")
    ]
    return sorted(signed + old, key=lambda result: result.day or date.min, reverse=True)
