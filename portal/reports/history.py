"""A patient's signed results."""

from portal.cases.models import Case, Patient
from portal.reports.blinding import blind_to
from portal.reports.models import Report, ReportQuerySet


def results_of(patient: Patient, viewer: object = None) -> ReportQuerySet:
    """The current report of each of her cases, newest first, less any that the viewer must read blind."""
    reports = Report.objects.current().filter(case__patient=patient).exclude(blind_to(viewer, "case__"))
    return reports.select_related("case").defer("content", "fhir").order_by("-case__received_at", "-id")


def earlier_results(case: Case, viewer: object = None) -> list[Report]:
    return list(results_of(case.patient, viewer).exclude(case=case))
