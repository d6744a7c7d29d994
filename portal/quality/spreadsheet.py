"""Every figure as one long CSV table, ready for a pivot."""

import csv
import io
from typing import Any

from portal.quality.figures import Figures
from portal.spreadsheets import as_text

TITLES = {"turnaround_by_month": "turnaround", "draws": "rescreens"}


def as_csv(figures: Figures) -> bytes:
    """It walks the figures themselves, so that none can be left out."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["period", "table", "row", "measure", "value"])
    for name, found in figures.as_json().items():
        table = TITLES.get(name, name.replace("_", " "))
        if not isinstance(found, list | dict):
            table, found = "summary", {"name": "Whole lab", name: found}
        for row in found if isinstance(found, list) else [found]:
            title = _as_text(row.pop("name"))
            writer.writerows(
                [figures.period, table, title, key, _as_text(value)] for key, value in row.items()
            )
    return file.getvalue().encode("utf-8-sig")  # the mark tells Excel that it is UTF-8


def _as_text(value: Any) -> Any:
    return as_text(value) if isinstance(value, str) and value else value
