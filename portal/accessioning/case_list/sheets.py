"""Finding the table in a CSV or XLSX file."""

import codecs
import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Any

import openpyxl

from portal.accessioning.case_list.columns import CASE_LIST, Columns
from portal.accessioning.case_list.encodings import ENCODINGS, EncodingNeeded, decoded
from portal.refusals import Refused

UNPACKS_TO = 20  # times the largest file, at most
MAX_COLUMNS = 200
MAX_LINES_ABOVE_HEADER = 50
WHOLE_UP_TO = 500  # lines
END = "\uffff"  # A last line of our own, which an unclosed quotation mark would swallow.
TOTAL = re.compile(r"(grand |sub-?)?totals?\b[^\d]{0,20}(\d+( \w+)?)?", re.IGNORECASE)

Value = str | date
Line = tuple[int, list[Value]]


@dataclass
class Row:
    line: int
    cells: dict[str, Value]
    problems: list[str] = field(default_factory=list)


@dataclass
class Table:
    rows: list[Row]
    ignored: list[str]

    def texts(self) -> list[str]:
        """Every value, with the names first."""
        cells = [cell for row in self.rows for cell in row.cells.items()]
        return [str(value) for _, value in sorted(cells, key=lambda cell: not cell[0].endswith("name"))]


def read_table(data: bytes, encoding: str | None = None, columns: Columns = CASE_LIST) -> Table:
    if len(data) > columns.most_bytes:
        raise Refused(f"The file is larger than the limit of {columns.most_bytes / 1e6:g} MB.")
    if not data:
        raise Refused("The file is empty.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refused("This is an old or password-protected Excel file. Save it as plain XLSX or CSV.")
    table = (
        _from_workbook(data, columns)
        if data.startswith(b"PK\x03\x04")
        else _from_bytes(data, encoding, columns)
    )
    if table is None:
        needed = " and ".join(map(columns.title_of, columns.required))
        raise Refused(f"No header row was found. It needs columns named {needed}.")
    if not table.rows:
        raise Refused(f"There are no {'cases' if columns is CASE_LIST else 'results'} below the header row.")
    return table


def _from_bytes(data: bytes, encoding: str | None, columns: Columns) -> Table | None:
    """`encoding` is for a file that is not Unicode. One that is needs none, and cannot be overruled."""
    marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if (text := decoded(data, "utf-16" if marked else "utf-8-sig")) is not None:
        return _from_text(text, columns)
    if encoding:
        if (text := decoded(data, encoding)) is None:
            raise Refused(f"The file is not in this encoding: {ENCODINGS[encoding]}.")
        return _from_text(text, columns)
    readings, refusals = {}, []
    for name in ENCODINGS:
        try:
            if table := _from_text(_excerpt(decoded(data, name) or ""), columns):
                readings[name] = table.texts()
        except Refused as refusal:
            refusals.append(refusal)
    if readings:
        raise EncodingNeeded(readings)
    if refusals:
        raise refusals[0]
    return None


def _excerpt(text: str) -> str:
    """Of a long list, the top and each line with a further letter, which is enough to choose an encoding."""
    lines = re.split(r"\r\n?|\n", text)
    if len(lines) <= WHOLE_UP_TO:
        return text
    kept, seen = lines[: 2 * MAX_LINES_ABOVE_HEADER], set[str]()
    for line in lines[len(kept) :]:
        if len(kept) < WHOLE_UP_TO and not line.isascii() and not seen.issuperset(line):
            kept.append(line)
            seen.update(line)
    # A value of several lines may have been cut, and its quotation mark must not be left open.
    return "\n".join(line.replace('"', "") if line.count('"') % 2 else line for line in kept)


def _from_text(text: str, columns: Columns) -> Table | None:
    tables = (_table(_csv_lines(text, separator), columns) for separator in ",;\t|")
    return next(filter(None, tables), None)


def _csv_lines(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(f"{text}\n{END}", newline=""), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if cells == [END]:
                return
            if cells and cells[-1].endswith(END):
                raise Refused(f"A quotation mark on line {number} is never closed.")
            yield number, [_tidy(cell) for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise Refused(f"Line {number} cannot be read: {error}.") from error


def _from_workbook(data: bytes, columns: Columns) -> Table | None:
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > UNPACKS_TO * columns.most_bytes:
            raise Refused(f"The workbook is too large. Copy the {columns.kind} into a file of its own.")
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        shown = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        tables = {sheet.title: table for sheet in shown if (table := _table(_sheet_lines(sheet), columns))}
    except Refused:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise Refused("The file is damaged, or is not an XLSX workbook.") from error
    if len(tables) > 1:
        raise Refused(f"Several sheets hold a {columns.kind}: {', '.join(tables)}. Import one at a time.")
    return next(iter(tables.values()), None)


def _sheet_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs state too few rows, and the rest would be dropped.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_shown(cell) for cell in cells[:MAX_COLUMNS]]


def _shown(cell: Any) -> Value:
    """A number as the spreadsheet shows it, with the leading zeros of its format."""
    value = cell.value
    if isinstance(value, date):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        if value >= 1e15:  # Digits have been lost; values.py refuses this form.
            return f"{value:E}"
        return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
    return "" if value is None else _tidy(str(value))


def _tidy(text: str) -> str:
    if text.isascii() and text.isprintable() and not text.startswith("="):
        return " ".join(text.split())
    text = re.sub("[\u200b\u200e\u200f\ufeff\x1a]", "", unicodedata.normalize("NFC", text))
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"\r\n?", "\n", text)).strip()
    return re.sub(r'^="(.*)"$', r"\1", text)  # how exports keep Excel from dropping leading zeros


def _is_total(row: Row, cells: list[Value], required: tuple[str, ...]) -> bool:
    """A word such as "Total" and then only counts. With an accession and an ID besides, it is a name."""
    first, *rest = (str(cell) for cell in cells if cell)
    if not TOTAL.fullmatch(first):
        return False
    named = all(row.cells.get(column, first) != first for column in required)
    counts = all(re.fullmatch(r"[\d.,]+( \w+)?", cell) for cell in rest)
    return counts and not named


def _table(lines: Iterable[Line], known: Columns) -> Table | None:
    filled = (line for line in lines if any(line[1]))
    for _, header in islice(filled, MAX_LINES_ABOVE_HEADER):
        columns = [known.named(cell) for cell in header]
        if set(known.required) <= set(columns):
            break
    else:
        return None
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise Refused(f"Two columns both hold the {known.title_of(twice[0])}. Remove or rename one.")

    rows = []
    for number, cells in (line for line in filled if line[1] != header):
        row = Row(
            number, {column: cell for column, cell in zip(columns, cells, strict=False) if column and cell}
        )
        if _is_total(row, cells, known.required):
            continue
        if any(cell and not any(header[place : place + 1]) for place, cell in enumerate(cells) if place):
            row.problems.append("A value has no header above it. Does a name or comment hold the separator?")
        rows.append(row)
        if len(rows) > known.most_rows:
            raise Refused(f"The list has more than {known.most_rows:,} rows. Import it in parts.")
    return Table(
        rows, [str(cell) for cell, column in zip(header, columns, strict=True) if cell and not column]
    )
