"""The dashboard's figures as one long CSV table, ready for a pivot."""

import csv
import io
from dataclasses import asdict

from portal.dashboard.figures import Counted, Figures, Tally, Turnaround, Yield


def as_csv(figures: Figures) -> bytes:
    tables: dict[str, list[Counted] | list[Turnaround] | list[Tally] | list[Yield]] = {
        "backlog by state": figures.backlog_by_state,
        "backlog by age": figures.backlog_by_age,
        "turnaround": [figures.turnaround, *figures.turnaround_by_month],
        "results": figures.results,
        "lab": [figures.lab],
        "readers": figures.readers,
        "rescreens": figures.draws,
    }
    if figures.left_out_as_blind:
        tables["left out"] = [Counted("Read blind", figures.left_out_as_blind)]
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["year", "table", "row", "measure", "value"])
    for table, rows in tables.items():
        for row in rows:
            measures = asdict(row)
            name = _as_text(measures.pop("name"))
            writer.writerows([figures.year, table, name, *measure] for measure in measures.items())
    return file.getvalue().encode("utf-8-sig")  # the mark tells Excel that it is UTF-8


def _as_text(text: str) -> str:
    """A spreadsheet runs a cell that starts with a sign, so only a letter or a digit may come first."""
    return text if text[:1].isalnum() else f"'{text}"
