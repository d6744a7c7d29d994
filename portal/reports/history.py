"""A patient's results: those signed here, those in the archive, and those reported elsewhere."""

from collections import defaultdict
from datetime import date
from typing import NamedTuple

from django.db.models import Min, Q
from django.db.models.functions import Coalesce, TruncDate
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator

from portal.cases.models import Case, CaseQuerySet
from portal.cases.patients import Patient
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
# A biopsy's lesions are spelt as a Pap's results are.
GRAVITY = {result: place for place, result in enumerate([Case.Hpv.POSITIVE.value, *ABNORMAL_RESULTS], 1)}
RESULTS_IN_HEADER, WORDS_IN_HEADER = 3, 32
LETTERS_IN_HEADER, A_FACT, A_DATE = 70, 20, 12


class EarlierResult(NamedTuple):
    summary: str
    day: date | None
    url: str
    gravity: int = 0  # 0 unless it is abnormal
    ungraded: bool = False

    @property
    def abnormal(self) -> bool:
        return bool(self.gravity or self.ungraded)

    @property
    def tone(self) -> str:
        return "high" if self.gravity > GRAVITY[Result.LSIL] else "low"


class LastResults(NamedTuple):
    shown: list[EarlierResult]
    gravest: EarlierResult | None
    more: int
    more_abnormal: int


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
    signed = [_signed(report) for report in results_of(case.patient, viewer).exclude(case=case)]
    old = [
        EarlierResult(
            Result(each.known_result).label,
            each.collected_on,
            each.get_absolute_url(),
            _gravity(each.known_result),
        )
        for each in archived(case.patient).exclude(pk=case.pk).exclude(known_result="")
    ]
    visits = defaultdict(list)  # A Pap and its HPV test take one place, since the header has room for few.
    for each in sorted(past_results(case.patient, viewer), key=lambda each: Test.values.index(each.test)):
        visits[each.taken_on, each.pk if each.test == Test.HISTOLOGY else 0].append(each)
    elsewhere = [
        EarlierResult(
            ", ".join(map(_in_words, results)),
            day,
            f"{case.patient.get_absolute_url()}#history",
            _gravity(*(each.result for each in results)),
            ungraded=not results[0].result,
        )
        for (day, _), results in visits.items()
    ]
    return sorted(signed + old + elsewhere, key=lambda result: result.day or date.min, reverse=True)


def last_results(case: Case, viewer: object) -> LastResults:
    """The gravest, the newest, any biopsy that may be graver still, and then as many as the line holds."""
    results = earlier_results(case, viewer)
    places = range(len(results))
    gravest = sorted((n for n in places if results[n].gravity), key=lambda n: -results[n].gravity)[:1]
    kept = {*places[:1], *[n for n in places if results[n].ungraded][:1]}
    room = LETTERS_IN_HEADER - len(case.hpv_details) - A_FACT * (bool(case.last_period) + bool(case.history))
    for place in places[:RESULTS_IN_HEADER]:
        if sum(len(results[n].summary) + A_DATE for n in kept | {place}) > room:
            break
        kept.add(place)
    rest = [results[n] for n in places if n not in (*kept, *gravest)]
    return LastResults(
        [results[n] for n in sorted(kept)],
        results[gravest[0]] if gravest else None,
        len(rest),
        sum(result.abnormal for result in rest),
    )


def _signed(report: Report) -> EarlierResult:
    hpv = Case.Hpv.POSITIVE.value if Case.Hpv.POSITIVE in (report.case.hpv, report.found.hpv) else ""
    return EarlierResult(
        f"{report.summary}, HPV positive" if hpv else report.summary,
        timezone.localdate(report.signed_at),
        reverse("case-report", args=[report.case_id]),
        _gravity(report.result, hpv),
    )


def _gravity(*results: str) -> int:
    return max(GRAVITY.get(result, 0) for result in results)


def _in_words(past: PastResult) -> str:
    if past.result:
        return past.summary
    return f"Biopsy: “{Truncator(' '.join(past.text.split())).chars(WORDS_IN_HEADER)}”"
