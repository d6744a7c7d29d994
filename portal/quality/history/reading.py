"""Turning a history sheet's rows into results. A row may hold a Pap, an HPV test and a biopsy."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from portal.accessioning.case_list.columns import HEADERS, Columns
from portal.accessioning.case_list.sheets import Row, read_table
from portal.accessioning.case_list.values import PLACEHOLDERS, date_orders, read_cell, read_hpv_dashes
from portal.accessioning.spellings import genotype_in
from portal.archive.results import read_result
from portal.cases.models import HPV_RESULTS, Case
from portal.history.histology import names_no_biopsy, read_histology
from portal.history.models import LONGEST_TEXT, PastResult
from portal.quality.history.spellings import column_of_test, looks_like_a_result, read_hpv
from portal.refusals import Refused

Test = PastResult.Test

HISTORY = Columns(
    {
        **{name: HEADERS[name] for name in ("patient_id", "issuer", "name", "given_name", "family_name")},
        "birth_date": HEADERS["birth_date"],
        "collected_on": ("Date", *HEADERS["collected_on"], "taken", "test date", "specimen date"),
        "accession": HEADERS["accession"],
        "cytology": ("Cytology", "cytology result", "Pap", "Pap result"),
        "hpv": HEADERS["hpv"],
        "hpv_genotype": HEADERS["hpv_genotype"],
        "histology": ("Histology", "histology result", "biopsy", "biopsy result"),
        "biopsy_date": ("Histology date", "biopsy date"),
        "test": ("Test", "test type", "type"),
        "result": ("Result", "diagnosis", "interpretation"),
    },
    required=("patient_id", "collected_on"),
    dates=("birth_date", "collected_on", "biopsy_date"),
    most_rows=100_000,
    most_bytes=15_000_000,
    kind="history",
)


@dataclass
class HistoryRow:
    line: int
    who: dict[str, Any]
    results: list[PastResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_history(
    data: bytes, date_order: str | None, encoding: str | None
) -> tuple[list[HistoryRow], list[str]]:
    """The rows, and the columns that are left out."""
    table = read_table(data, encoding, HISTORY)
    if unread := [header for header in table.ignored if looks_like_a_result(header)]:
        raise Refused(
            f"These columns seem to hold results, and would be left out: {', '.join(unread)}. "
            "Move their results under Cytology, HPV, HPV genotype or Histology, with a row for each biopsy. "
            "Then delete them."
        )
    for row in table.rows:
        _into_its_column(row)
    read_hpv_dashes(table)
    orders = date_orders(table, date_order, HISTORY)

    @cache  # A history repeats its dates and its wordings many times.
    def read(column: str, value: Any) -> Any:
        if column == "cytology":
            return read_result(str(value)), str(value)
        if column == "hpv":
            return read_hpv(str(value))
        if column == "histology":
            return read_histology(text := read_cell("history", value, None)), text
        return read_cell("collected_on" if column == "biopsy_date" else column, value, orders.get(column))

    rows = []
    for row in table.rows:
        values = {}
        for column, value in row.cells.items():
            try:
                if str(value).casefold() not in PLACEHOLDERS:
                    values[column] = read(column, value)
            except Refused as problem:
                row.problems.append(f"{HISTORY.title_of(column)}: “{value}” {problem}")
            except ValueError as problem:
                row.problems.append(str(problem))
        rows.append(_row(row, values))
    return rows, table.ignored


def _into_its_column(row: Row) -> None:
    """For a sheet with a row a test, and the columns Test and Result. A Result alone is a Pap's."""
    test, result = row.cells.pop("test", "cytology"), row.cells.pop("result", None)
    if result is None:
        return
    if not (column := column_of_test(str(test))):
        row.problems.append(f"Test: “{test}” is not one of: cytology, HPV, histology.")
    elif row.cells.setdefault(column, result) != result:
        row.problems.append(f"Result and {HISTORY.title_of(column)} disagree.")


def _row(row: Row, values: dict[str, Any]) -> HistoryRow:
    parts = " ".join(values[part] for part in ("given_name", "family_name") if part in values)
    who: dict[str, Any] = {
        name: values[name] for name in ("patient_id", "issuer", "name", "birth_date") if name in values
    }
    found = HistoryRow(row.line, {"name": parts, **who}, problems=row.problems)
    if not found.problems:
        found.problems += [f"{HISTORY.title_of(c)} is missing." for c in HISTORY.required if c not in values]
    if found.problems:
        return found
    day, accession = values["collected_on"], values.get("accession", "")
    hpv, genotype = values.get("hpv", ("", ""))
    if "hpv_genotype" in values:
        hpv, genotype = hpv or Case.Hpv.POSITIVE.value, genotype_in(f"{genotype},{values['hpv_genotype']}")
    if "cytology" in values:
        found.results.append(_result(Test.CYTOLOGY, day, accession, *values["cytology"]))
    if hpv in HPV_RESULTS:
        found.results.append(_result(Test.HPV, day, accession, hpv, genotype_text(genotype)))
    if "histology" in values and not names_no_biopsy(values["histology"][1]):
        # Beside a Pap of another day, the accession is the Pap's alone.
        own = "" if "cytology" in values and "biopsy_date" in values else accession
        found.results.append(
            _result(Test.HISTOLOGY, values.get("biopsy_date", day), own, *values["histology"])
        )
    rules = (
        (genotype and hpv != Case.Hpv.POSITIVE, "Only a positive HPV result has a genotype."),
        (not values.keys() & {"cytology", "hpv", "hpv_genotype", "histology"}, "The row has no result."),
        (len(accession) > 100, "The accession is longer than 100 characters."),
        (any(len(one.text) > LONGEST_TEXT for one in found.results), "A result's text is too long."),
    )
    found.problems += [sentence for broken, sentence in rules if broken]
    if not found.results:
        found.notes.append("Left out, since its test was not done, has failed or is pending.")
    return found


def genotype_text(genotype: str) -> str:
    return genotype and f"Genotype {genotype}"


def _result(test: str, day: Any, accession: str, result: str, text: str) -> PastResult:
    past = PastResult(test=str(test), taken_on=day, accession=accession, result=result, text=text)
    past.key = past.make_key()
    return past
