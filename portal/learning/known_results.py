"""The cases whose result is known: the archive's, and those signed here as they now stand."""

from collections import defaultdict
from typing import Any

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from annotations.learning.snapshots import CaseResult
from annotations.models import Image
from diagnosis.labels import NORMAL, RESULTS, UNGRADED
from portal.cases.models import Case, RefusedFile
from portal.reports.models import LookBack, Report

MOST_OF_A_KIND = 600  # The newest negative cases, and again the newest of all others.
COLUMNS = ("pk", "result", "missed", "upheld")


def known_results() -> list[CaseResult]:
    # A case whose every file was refused counts too, as one that the model cannot clear.
    has_files = Q(image_count__gt=0) | Exists(RefusedFile.objects.filter(case=OuterRef("pk")))
    cases = _with_results().filter(has_files, is_demo=False)
    negative = Q(result=NORMAL, missed=False)
    chosen = [
        case
        for kind in (cases.filter(negative), cases.exclude(negative))
        for case in kind.order_by("-id").values("patient__subject_key", *COLUMNS)[:MOST_OF_A_KIND]
    ]
    ids, images = [case["pk"] for case in chosen], defaultdict(list)
    in_cases = Image.objects.filter(slide__case_link__case__in=ids).annotate(case=F("slide__case_link__case"))
    for image in in_cases.only("sha256", "microns_per_pixel", "moved", "held"):
        images[image.case].append(image)
    refused = dict(
        RefusedFile.objects.filter(case__in=ids).order_by().values_list("case").annotate(Count("pk"))
    )
    return [
        CaseResult(
            reference=case["pk"],
            subject=case["patient__subject_key"],
            result=_result(case),
            images=[image for image in images[case["pk"]] if not image.held],
            left_out=refused.get(case["pk"], 0) + sum(image.held for image in images[case["pk"]]),
        )
        for case in sorted(chosen, key=lambda case: case["pk"])
        if _result(case)
    ]


def results_now(ids: list[int]) -> dict[int, str]:
    return {case["pk"]: _result(case) for case in _with_results().filter(pk__in=ids).values(*COLUMNS)}


def _result(case: dict[str, Any]) -> str:
    if not (case["missed"] and case["result"] == NORMAL):
        return case["result"]
    # Where a pathologist upheld a negative against a look-back, two readers disagree.
    return "" if case["upheld"] else UNGRADED


def _with_results() -> QuerySet[Any]:
    """A case that changed after signing waits for its pathologist, unless a look-back has spoken."""
    current = Report.objects.filter(case=OuterRef("pk")).order_by("-version").values("result")[:1]
    missed = LookBack.objects.filter(earlier=OuterRef("pk"), outcome=LookBack.Outcome.ABNORMAL)
    cases = Case.objects.annotate(
        result=Coalesce(Subquery(current), "known_result"),
        missed=Exists(missed),
        upheld=Q(state=Case.State.SIGNED),
    )
    settled = Q(state__in=(Case.State.SIGNED, Case.State.ARCHIVE))
    return cases.filter(settled | Q(state=Case.State.ATTENTION, missed=True), result__in=RESULTS)
