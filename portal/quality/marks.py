"""The one definition of every figure: the marks that a signed case carries.

A figure is the number of cases with a mark, and its link lists those cases, so the two cannot disagree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import F, QuerySet
from django.utils import timezone

from portal.cases.models import HPV_RESULTS, Case
from portal.history.histology import HIGH_GRADE, Histology
from portal.history.matching import biopsy_after
from portal.history.models import PastResult
from portal.quality.models import CountedCase, Discrepancy, FollowUpNote
from portal.reports.bethesda import ABNORMAL_RESULTS, HSIL_OR_WORSE, Result, Squamous
from portal.reports.models import Draw, Opinion, Report, Step
from portal.reports.recommendations import hpv_status

ASC = (Squamous.ASC_US, Squamous.ASC_H)
SIL = (Squamous.LSIL, Squamous.HSIL, Squamous.HSIL_INVASION, Squamous.SCC)
LOW_GRADE = (Result.ASC_US, Result.LSIL)
NEEDS_A_BIOPSY = [result for result in ABNORMAL_RESULTS if result not in LOW_GRADE]
INADEQUATE = (Result.REJECTED, Result.UNSATISFACTORY)
# To call an unreadable specimen negative is an undercall, so NILM comes first.
GRAVITY = [Result.NILM, *INADEQUATE, *ABNORMAL_RESULTS]
FIRST_READINGS = (Step.RELEASE, Step.REFER, Step.SIGN)
# A test sooner than this belongs to the same visit, as a reflex HPV test does.
NEXT_VISIT = timedelta(weeks=4)
# The rows and the columns of the correlation table.
PAP_GROUPS = {result: result if result not in HSIL_OR_WORSE[1:] else "worse" for result in Result.values[1:]}
BIOPSY_GROUPS = {
    grade: grade.lower() if grade not in HIGH_GRADE[2:] else "cancer" for grade in Histology.values
}

Row = Any  # a named tuple from the database


class Facts(NamedTuple):
    """What the tables hold about some cases, by case or by patient."""

    reports: dict[int, list[Row]]
    readings: dict[int, list[Row]]
    draws: dict[int, list[Row]]
    causes: dict[int, list[Discrepancy]]
    closed: dict[int, list[FollowUpNote]]
    past: dict[int, list[PastResult]]
    paps: dict[int, list[Row]]


def count_cases(first_reports: QuerySet[Report]) -> list[CountedCase]:
    """It takes the same few queries for any number of cases."""
    cases = first_reports.values("case")
    columns = ("pk", "patient_id", "is_demo", "received_at", "collected_on", "hpv", "hpv_genotype")
    rows = list(Case.objects.filter(pk__in=cases).values_list(*columns, named=True))
    facts = _facts(cases, first_reports.values("case__patient"))
    return [_count(case, facts) for case in rows if facts.reports[case.pk]]


def _facts(cases: Any, patients: Any) -> Facts:
    reports = Report.objects.filter(case__in=cases).order_by("version")
    reports = reports.annotate(
        squamous=F("findings__squamous"), hpv=F("findings__hpv"), signed_as=F("content__signed_as")
    )
    readings = Opinion.objects.filter(case__in=cases, step__in=FIRST_READINGS).exclude(result="")
    readings = readings.annotate(squamous=F("findings__squamous"))
    draws = Draw.objects.filter(case__in=cases).annotate(
        screener=F("screening__author"), rescreened_at=F("rescreening__at")
    )
    paps = Report.objects.current().filter(case__patient__in=patients).exclude(result__in=INADEQUATE)
    paps = paps.annotate(
        whose=F("case__patient"), received_at=F("case__received_at"), collected_on=F("case__collected_on")
    )
    said = ("case_id", "result", "squamous")
    return Facts(
        reports=_by_case(
            reports.values_list(*said, "hpv", "signed_at", "signed_by", "signed_as", named=True)
        ),
        readings=_by_case(readings.values_list(*said, "author", named=True)),
        draws=_by_case(draws.values_list("case_id", "ground", "screener", "rescreened_at", named=True)),
        causes=_by_case(Discrepancy.objects.filter(case__in=cases)),
        closed=_by_case(FollowUpNote.objects.filter(case__in=cases, closes=True)),
        past=_grouped(PastResult.objects.filter(patient__in=patients).defer("text"), lambda r: r.patient_id),
        paps=_grouped(
            paps.values_list("whose", "received_at", "collected_on", named=True), lambda r: r.whose
        ),
    )


def _by_case(rows: Iterable[Row]) -> dict[int, list[Row]]:
    return _grouped(rows, lambda row: row.case_id)


def _grouped(rows: Iterable[Row], key: Callable[[Row], int]) -> dict[int, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _count(case: Row, facts: Facts) -> CountedCase:
    reports = facts.reports[case.pk]
    first, current = reports[0], reports[-1]
    hpv = case.hpv if case.hpv in HPV_RESULTS else current.hpv
    counted = CountedCase(
        case_id=case.pk,
        day=timezone.localdate(first.signed_at),
        demo=case.is_demo,
        result=current.result,
        hpv_status=hpv_status(hpv, case.hpv_genotype),
    )
    days = max((first.signed_at - case.received_at) / timedelta(days=1), 0)
    marks = [
        *_call(current),
        *(["amended"] if len(reports) > 1 else []),
        # Hundredths are cut off, since the page rounds them.
        f"days:{int(days * 100) / 100 if days < 1 else round(days, 1):g}",
        *_readers(facts.readings[case.pk], current),
        *(mark for draw in facts.draws[case.pk] for mark in _draw(draw, reports)),
        *_correlate(counted, case, facts),
    ]
    if current.result == Result.ASC_US and hpv in HPV_RESULTS:
        marks += ["ascus:tested", f"ascus:{hpv}"]
    if current.result != Result.NILM or hpv == Case.Hpv.POSITIVE:
        counted.awaits_follow_up = not _followed_up(case, current.result, facts)
    counted.marks = f" {' '.join(marks)} "
    return counted


def _call(said: Row) -> Iterator[str]:
    yield "cases"
    yield said.result
    if said.result != Result.REJECTED:
        yield "examined"
    if said.result in ABNORMAL_RESULTS:
        yield "abnormal"
    if said.squamous in (*ASC, *SIL):
        yield "asc" if said.squamous in ASC else "sil"


def _readers(readings: list[Row], report: Row) -> Iterator[str]:
    """Each one's first call. Rescreens and second opinions are left out, since they are not a fair sample."""
    for reader, said in {reading.author: reading for reading in reversed(readings)}.items():
        marks = [*_call(said), *(["agreed"] if said.result == report.result else [])]
        if report.signed_as == "Pathologist" and report.signed_by != reader:
            step = GRAVITY.index(said.result) - GRAVITY.index(report.result)
            marks += ["reviewed", "same" if not step else "overcalled" if step > 0 else "undercalled"]
            if abs(_tier(said.result) - _tier(report.result)) == 2:
                marks.append("major")
        yield from (f"by:{reader}:{mark}" for mark in marks)


def _tier(result: str) -> int:
    return (result in ABNORMAL_RESULTS) + (result in NEEDS_A_BIOPSY)


def _draw(draw: Row, reports: list[Row]) -> Iterator[str]:
    """A negative was upgraded if it was rescreened, and the next report then named an abnormality."""
    marks = ["negatives"]
    if draw.rescreened_at:
        since = [report.result for report in reports if report.signed_at >= draw.rescreened_at]
        marks += ["rescreened", *(["upgraded"] if since and since[0] in ABNORMAL_RESULTS else [])]
    prefixes = ["", f"by:{draw.screener}:", *([f"draw:{draw.ground}:"] if draw.ground else [])]
    yield from (prefix + mark for prefix in prefixes for mark in marks)


def _correlate(counted: CountedCase, case: Row, facts: Facts) -> list[str]:
    """The Pap counts as it stood at the biopsy, so that an amendment cannot hide a discrepancy."""
    biopsy = biopsy_after(_taken_on(case), facts.past[case.patient_id])
    if biopsy is None:
        return []
    first, *amendments = facts.reports[case.pk]
    earlier = [report for report in amendments if timezone.localdate(report.signed_at) <= biopsy.taken_on]
    pap, grade = [first, *earlier][-1].result, biopsy.result
    if pap == Result.REJECTED:
        return []
    counted.pap, counted.biopsy = pap, biopsy
    if not grade:
        counted.correlation = CountedCase.Correlation.OPEN
        return ["ungraded"]
    marks = ["biopsied", f"pair:{PAP_GROUPS[pap]}:{BIOPSY_GROUPS[grade]}"]
    if grade == Histology.INADEQUATE:
        return marks
    confirmed = grade in HIGH_GRADE
    if pap == Result.HSIL:
        marks += ["hsil:biopsied", *(["hsil:confirmed"] if confirmed else [])]
    if pap in (Result.NILM, *LOW_GRADE) if confirmed else pap in HSIL_OR_WORSE:
        causes = [one.cause for one in facts.causes[case.pk] if (one.pap, one.histology) == (pap, grade)]
        counted.correlation = CountedCase.Correlation.EXPLAINED if causes else CountedCase.Correlation.OPEN
        marks += ["discrepant", f"cause:{causes[0] if causes else 'open'}"]
    return marks


def _followed_up(case: Row, result: str, facts: Facts) -> bool:
    """Only a graded, adequate biopsy settles a high-grade result. A later test settles any other."""
    if any(note.result == result for note in facts.closed[case.pk]):
        return True
    taken_on, past = _taken_on(case), facts.past[case.patient_id]
    usable = [each for each in past if each.result not in ("", *INADEQUATE, Histology.INADEQUATE)]
    if any(each.test == PastResult.Test.HISTOLOGY and each.taken_on >= taken_on for each in usable):
        return True
    later = [*(each.taken_on for each in usable), *map(_taken_on, facts.paps[case.patient_id])]
    # An inadequate specimen may be repeated at once.
    wait = timedelta(days=1) if result in INADEQUATE else NEXT_VISIT
    return result not in NEEDS_A_BIOPSY and any(day >= taken_on + wait for day in later)


def _taken_on(case: Row) -> date:
    day: date = case.collected_on or timezone.localdate(case.received_at)
    return day
