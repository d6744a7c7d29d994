"""The live model's suggestions against the signed results, by month and by device."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import scipy
from django.db.models import QuerySet
from django.utils import timezone

from annotations.models import ModelVersion, Study
from diagnosis.labels import ABNORMAL_RESULTS, HIGH_GRADE_RESULTS, NORMAL
from portal.cases.models import Case
from portal.reports.models import Report

TRACKED = timedelta(days=365)
SIGNIFICANCE = 0.01
NO_DEVICE = "Uploaded by a person"


@dataclass
class Tracked:
    name: str
    abnormal: int = 0
    missed: int = 0
    high_grade_missed: int = 0
    normal: int = 0
    cleared: int = 0
    warnings: list[str] = field(default_factory=list)


def track(live: ModelVersion, hidden: QuerySet[Case, Any]) -> dict[str, list[Tracked]]:
    images = "case__slide_links__slide__images__"
    reports = Report.objects.current().filter(
        signed_at__gte=timezone.now() - TRACKED, case__is_demo=False, **{f"{images}analysis__model": live}
    )
    columns = ("case", "result", "case__suggestion", "case__received_at", f"{images}device")
    months, devices = defaultdict(set), defaultdict(set)
    for case, result, said, received, device in (
        reports.exclude(case__in=hidden).order_by().values_list(*columns).distinct()
    ):
        months[timezone.localdate(received).replace(day=1)].add((case, result, said))
        devices[device or NO_DEVICE].add((case, result, said))
    study = Study.objects.filter(model=live, approval__isnull=False).first()
    return {
        "months": _compared([_tally(f"{month:%b %Y}", months[month]) for month in sorted(months)], study),
        "devices": _compared([_tally(device, devices[device]) for device in sorted(devices)], study),
    }


def _tally(name: str, cases: Iterable[tuple[int, str, str]]) -> Tracked:
    row = Tracked(name)
    for _, result, said in cases:
        abnormal, cleared = result in ABNORMAL_RESULTS, said == NORMAL
        row.abnormal += abnormal
        row.missed += abnormal and cleared
        row.high_grade_missed += cleared and result in HIGH_GRADE_RESULTS
        row.normal += result == NORMAL
        row.cleared += result == NORMAL and cleared
    return row


def _compared(rows: list[Tracked], study: Study | None) -> list[Tracked]:
    """Each row is held against the signed study and the other rows together."""
    counts = study.figures["counts"] if study else {}
    for row in rows:
        usual = Tracked("")
        usual.missed, usual.abnormal = counts.get("abnormal_called_nilm", (0, 0))
        usual.cleared, usual.normal = counts.get("normal_cleared", (0, 0))
        for other in (other for other in rows if other is not row):
            usual.missed, usual.abnormal = usual.missed + other.missed, usual.abnormal + other.abnormal
            usual.cleared, usual.normal = usual.cleared + other.cleared, usual.normal + other.normal
        row.warnings = list(_warnings(row, usual))
    return rows


def _warnings(row: Tracked, usual: Tracked) -> Iterator[str]:
    if row.high_grade_missed:
        yield f"{row.name}: it suggested NILM for {row.high_grade_missed} of the cases signed as high grade."
    if _is_more(row.missed, row.abnormal, usual.missed, usual.abnormal):
        yield f"{row.name}: it missed {row.missed} of {row.abnormal} abnormal cases, more than usual."
    if _is_more(row.normal - row.cleared, row.normal, usual.normal - usual.cleared, usual.normal):
        yield f"{row.name}: it cleared {row.cleared} of {row.normal} normal cases, fewer than usual."


def _is_more(hits: int, total: int, usual_hits: int, usual_total: int) -> bool:
    table = [[hits, total - hits], [usual_hits, usual_total - usual_hits]]
    return (
        bool(hits and usual_total)
        and scipy.stats.fisher_exact(table, alternative="greater").pvalue < SIGNIFICANCE
    )
