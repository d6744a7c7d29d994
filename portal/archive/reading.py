"""Matching an archive's results to its files. It reads no image and needs no database."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PurePosixPath

from annotations.exchange.sources import MAX_FILES
from diagnosis.cases.folders import NOT_IMAGES, is_clutter
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.accessioning.case_list import dates
from portal.accessioning.case_list.columns import HEADERS, MAX_BYTES, Columns
from portal.accessioning.case_list.encodings import EncodingNeeded
from portal.accessioning.case_list.sheets import Row, read_table
from portal.archive.results import read_result
from portal.identifiers import fold
from portal.refusals import Refused

TABLES = ("results.csv", "results.xlsx")
COLUMNS = {
    **{name: HEADERS[name] for name in ("accession", "patient_id", "issuer", "collected_on")},
    "result": ("Result", "cytology", "cytology result", "diagnosis", "interpretation"),
    "microns_per_pixel": ("Microns per pixel", "mpp", "µm per pixel", "um per pixel"),
    "histology": ("Histology", "biopsy"),
}


@dataclass
class Entry:
    """One case: a row of the results, a folder or file, or both."""

    accession: str
    line: int | None = None
    files: list[PurePosixPath] = field(default_factory=list)
    result: str = ""
    patient_id: str = ""
    issuer: str = ""
    collected_on: date | None = None
    microns_per_pixel: float | None = None
    histology: str = ""
    problems: list[str] = field(default_factory=list)  # Any of these leaves the case out.
    outcome: str = ""

    def __str__(self) -> str:
        return f"{self.accession or 'A row'}{f' (line {self.line})' if self.line else ''}"


@dataclass
class Archive:
    entries: list[Entry]
    notes: list[str]

    @property
    def usable(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.problems]

    @property
    def problems(self) -> list[str]:
        return [f"{entry}: {problem}" for entry in self.entries for problem in entry.problems]


def read_folder(folder: Path, *, needs_results: bool = True) -> Archive:
    if not folder.is_dir():
        raise Refused(f"{folder} is not a folder.")

    def read(path: PurePosixPath) -> bytes:
        with (folder / path).open("rb") as file:
            return file.read(MAX_BYTES + 1)

    # A case's folder may be a link, which rglob would not follow.
    found = (path for top in folder.iterdir() for path in (top, *top.rglob("*")) if path.is_file())
    paths = [PurePosixPath(path.relative_to(folder)) for path in found]
    archive = read_archive(paths, read, needs_results=needs_results)
    if not needs_results:  # With results, an empty folder's row is named instead.
        named = {fold(entry.accession) for entry in archive.entries}
        named |= {fold(path.parts[0]) for entry in archive.entries for path in entry.files}
        archive.entries += [
            Entry(top.name, problems=["Its folder has no images."])
            for top in sorted(folder.iterdir())
            if top.is_dir() and not is_clutter(top.name) and fold(top.name) not in named
        ]
    return archive


def read_archive(
    paths: Iterable[PurePosixPath], read: Callable[[PurePosixPath], bytes], *, needs_results: bool = True
) -> Archive:
    paths = sorted({path for path in paths if path.parts and not any(map(is_clutter, path.parts))})
    if len(paths) > MAX_FILES:
        raise Refused(f"Bring in at most {MAX_FILES:,} files at a time.")
    tables = [path for path in paths if path.name.casefold() in TABLES]
    if len(tables) > 1:
        raise Refused(f"There is more than one table of results: {tables[0]} and {tables[1]}. Keep one.")
    if needs_results and not tables:
        raise Refused("The archive has no results.csv or results.xlsx.")
    root = tables[0].parent if tables else PurePosixPath()
    images = [
        path for path in paths if path.is_relative_to(root) and path.suffix.casefold() not in NOT_IMAGES
    ]
    entries, notes = _entries(read(tables[0]), needs_results) if tables else ([], [])
    if others := sorted(set(paths) - {*images, *tables}):
        notes.append(f"{len(others)} other files are left out, such as {others[0]}.")

    cases: dict[str, list[PurePosixPath]] = defaultdict(list)
    for path in images:
        first, *rest = path.relative_to(root).parts
        cases[first if rest else path.stem.removesuffix(".ome")].append(path)
    by_accession = defaultdict(list)
    for entry in entries:
        by_accession[fold(entry.accession)].append(entry)
    for name, files in cases.items():
        if not (named := by_accession[fold(name.strip())]):
            named.append(Entry(name, problems=["It has files, but no row in the results."] * needs_results))
            entries.append(named[0])
        for entry in named:
            entry.files += files
    for entry in entries:
        entry.problems += _faults(entry, by_accession[fold(entry.accession)])
    return Archive(entries, notes)


def _faults(entry: Entry, same_accession: list[Entry]) -> Iterable[str]:
    if entry.accession and len(same_accession) > 1:
        yield f"This accession is on {len(same_accession)} rows. Keep one."
    if entry.accession and not entry.files:
        yield "No folder or file has this name. Check for lost leading zeros."
    suffixes = [path.suffix.casefold() for path in entry.files]
    if ".mrxs" in suffixes or suffixes.count(".dcm") > 1:
        yield "A slide of several files must be in a zip."


def _entries(data: bytes, needs_results: bool) -> tuple[list[Entry], list[str]]:
    try:
        table = read_table(data, columns=Columns(COLUMNS, ("accession", "result")[: 1 + needs_results]))
    except EncodingNeeded as error:
        raise Refused("The results are not in UTF-8. Save them as CSV UTF-8, or as results.xlsx.") from error
    notes = [f"These columns are left out: {', '.join(table.ignored)}."] if table.ignored else []
    days = [row.cells["collected_on"] for row in table.rows if "collected_on" in row.cells]
    orders = dates.proven_orders(days)
    dated = not dates.half_converted(days) and (
        len(orders) == 1 or not (orders or dates.ambiguous_example(days))
    )
    entries = [_entry(row, needs_results) for row in table.rows]
    for entry, row in zip(entries, table.rows, strict=True):
        with suppress(KeyError, ValueError, OverflowError):
            entry.collected_on = (
                dates.read_date(row.cells["collected_on"], min(orders, default=None)).date()
                if dated
                else None
            )
    if undated := len(days) - sum(bool(entry.collected_on) for entry in entries):
        notes.append(
            f"{undated} dates are unclear, and are left out. To keep them, write them as 2026-03-31."
        )
    return entries, notes


def _entry(row: Row, needs_results: bool) -> Entry:
    text = {name: str(row.cells.get(name, "")) for name in COLUMNS}
    given = {name: text[name] for name in ("patient_id", "issuer", "histology")}
    entry = Entry(text["accession"], row.line, problems=list(row.problems), **given)  # type: ignore[arg-type]
    if not entry.accession:
        entry.problems.append("The accession is missing.")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", entry.patient_id):
        entry.problems.append("A spreadsheet has rounded the patient ID. Format its column as text.")
    if needs_results:
        try:
            entry.result = read_result(text["result"])
        except ValueError as error:
            entry.problems.append(str(error) if text["result"] else "The result is missing.")
    if scale := text["microns_per_pixel"]:
        with suppress(ValueError):
            entry.microns_per_pixel = float(scale.replace(",", "."))
        if not MIN_MICRONS_PER_PIXEL <= (entry.microns_per_pixel or 0) <= MAX_MICRONS_PER_PIXEL:
            entry.problems.append(
                f"The scale {scale} is not from {MIN_MICRONS_PER_PIXEL} to {MAX_MICRONS_PER_PIXEL} µm/px."
            )
    return entry
