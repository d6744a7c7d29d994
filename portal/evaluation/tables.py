"""What `predict` prints: a table to read, or CSV for a program or a spreadsheet."""

import csv
from collections.abc import Sequence
from typing import IO, Any

from diagnosis.labels import NORMAL
from diagnosis.predicting.result import Row
from portal.spreadsheets import as_text

COLUMNS = "{:<{width}}  {:<14}  {:>5}  {:>5}  {:>7}  {:>9}  {}"
TITLES = ("File", "Suggestion", "Score", "Cells", "Flagged", "Uncertain", "µm/px")
WORST_SHOWN = 3


class Csv:
    def __init__(self, file: IO[str], columns: Sequence[str]) -> None:
        # Text is quoted, or a spreadsheet that splits at semicolons would find a formula inside a name.
        self.writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        self.columns = columns
        csv.writer(file, lineterminator="\n").writerow(columns)

    def write(self, row: Row) -> None:
        self.writer.writerow(_cell(name, row[name]) for name in self.columns)


def _cell(column: str, value: Any) -> Any:
    if not (value and isinstance(value, str)):
        return value
    if column == "file":  # With this start it is no formula, and still the file's path.
        return printable(value if value[0].isalnum() or value[0] in "./" else f"./{value}")
    return as_text(printable(value))


def case_lines(result: Row, width: int) -> str:
    said = result["suggestion"] or (
        "none" if result["status"] == "assessed" else result["status"].replace("_", " ")
    )
    score = "" if result["abnormal"] is None else f"{result['abnormal']:.2f}"
    row = f"{printable(result['case']):<{width}}  {said:<14}  {score:>5}  {result['reason'] or ''}".rstrip()
    return "\n    ".join([row, *map(printable, result["unread"])])


def printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def file_lines(result: Row, width: int) -> str:
    cells = result["cells"]
    flagged = [cell for cell in cells if cell["label"] != NORMAL]
    figures: tuple[object, ...]
    if result["status"] == "assessed":
        figures = (
            result["suggestion"] or "none",
            f"{result['abnormal']:.2f}",
            len(cells),
            len(flagged),
            sum(cell["uncertain"] for cell in cells),
            f"{result['microns_per_pixel']:.3g} ({result['scale_from']})",
        )
    else:
        figures = (result["status"].replace("_", " "), "", "", "", "", "")
    worst = "; ".join(
        f"{cell['label']} {cell['abnormal']:.2f} at ({cell['x']}, {cell['y']})"
        for cell in flagged[:WORST_SHOWN]
    )
    remarks = (result["reason"], result["note"], worst and f"Worst: {worst}")
    row = COLUMNS.format(printable(result["file"]), *figures, width=width).rstrip()
    return "\n    ".join([row, *filter(None, remarks)])
