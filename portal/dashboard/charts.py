"""Bar lengths for the dashboard's SVG charts, in percent of the longest."""

from collections.abc import Sequence
from typing import Any

from portal.dashboard.figures import Counted, Turnaround


def bars(rows: Sequence[Counted]) -> list[dict[str, Any]]:
    longest, total = max(row.cases for row in rows) or 1, sum(row.cases for row in rows) or 1
    return [
        {"row": row, "length": 100 * row.cases / longest, "share": 100 * row.cases / total} for row in rows
    ]


def columns(months: Sequence[Turnaround]) -> list[dict[str, Any]]:
    tallest = max(month.p90_days or 0 for month in months) or 1
    return [
        {
            "month": month,
            "median": 100 * (month.median_days or 0) / tallest,
            "p90": 100 * (month.p90_days or 0) / tallest,
        }
        for month in months
    ]
