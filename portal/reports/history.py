"""A patient's results: those signed here, those in the archive, and those reported elsewhere."""

from collections import defaultdict
from datetime import date
from typing import NamedTuple

from django.db.models import Min, Q
from django.db.models.functions import Coalesce, TruncDate
from django.urls import reverse
from django.utils import timezone

from portal.cases.models import Case, CaseQuerySet, Patient
from portal.history.histology import LESIONS
from portal.history.models import PastResult
from portal.reports.bethesda import ABNORMAL_RESULTS, Result
from portal.reports.blinding import blind_to
from portal.reports.models import Report, ReportQuerySet

Test = PastResult.Test
# The day on which a case's specimen was taken, as nearly as it is known.
TAKEN_ON = Coalesce("collected_on", TruncDate("received_at"))
RISKY = (
    Q(test=Test.CYTOLOGY, result__in=ABNORMAL_RESULTS)
    | Q(test=Test.HPV, result=Case.Hpv.POSITIVE)
    | Q(test=Test.HISTOLOGY, result__in=["", *LESIONS])
)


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


def past_results(patient: Patient, viewer: object = None) -> list[PastResult]:
    """Newest first. A biopsy taken since a Pap would give its answer away to one who reads that Pap blind."""
    # A merge may have brought one result twice.
    found = list({(each.test, each.key, each.result): each for each in patient.past_results.all()}.values())
    if any(each.test == Test.HISTOLOGY for each in found):
        since = patient.cases.filter(blind_to(viewer)).aggregate(since=Min(TAKEN_ON))["since"] or date.max
        return [each for each in found if each.test != Test.HISTOLOGY or each.taken_on < since]
    return found


def has_abnormal_history(patient: Patient) -> bool:
    return (
        results_of(patient).filter(result__in=ABNORMAL_RESULTS).exists()
        or archived(patient).filter(known_result__in=ABNORMAL_RESULTS).exists()
        or patient.past_results.filter(RISKY).exists()
    )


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
    visits = defaultdict(list)  # A Pap and its HPV test take one place, since the header has room for few.
    for each in sorted(past_results(case.patient, viewer), key=lambda each: Test.values.index(each.test)):
        visits[each.taken_on].append(each.summary)
    history = f"{case.patient.get_absolute_url()}#history"
    elsewhere = [EarlierResult(", ".join(results), day, history) for day, results in visits.items()]
    return sorted(signed + old + elsewhere, key=lambda result: result.day or date.min, reverse=True)
