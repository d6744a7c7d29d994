"""A preview is the import itself, rolled back, so the two cannot disagree."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.template.defaultfilters import date as date_text

from portal.accessioning.case_list.columns import HEADERS, title_of
from portal.accessioning.case_list.sheets import read_table
from portal.accessioning.case_list.values import date_orders, order_in, read_hpv_dashes
from portal.accessioning.likeness import described, look_alikes
from portal.accessioning.orders import file_order
from portal.accessioning.patients import REGISTRARS
from portal.accounts.roles import Actor, require
from portal.audit.trail import record
from portal.identifiers import fold
from portal.refusals import Refused

NEW, UPDATED, UNCHANGED, PROBLEM = OUTCOMES = ("new", "updated", "unchanged", "problem")


@dataclass
class RowOutcome:
    line: int
    order: dict[str, Any]
    outcome: str
    notes: list[str]  # the problems, or what an update changes and then the doubts
    doubts: list[str] = field(default_factory=list)


@dataclass
class Import:
    rows: list[RowOutcome]
    ignored_columns: list[str]
    imported: bool

    @property
    def counts(self) -> dict[str, int]:
        return {outcome: sum(row.outcome == outcome for row in self.rows) for outcome in OUTCOMES}

    @property
    def doubtful(self) -> int:
        return sum(bool(row.doubts) for row in self.rows)

    @property
    def as_read(self) -> tuple[list[str], list[tuple[RowOutcome, list[str]]]]:
        """The titles of the columns that gave anything, and each row with its values in words."""
        columns = [name for name in HEADERS if any(row.order.get(name, "") != "" for row in self.rows)]
        rows = [(row, [_in_words(row.order.get(name, "")) for name in columns]) for row in self.rows]
        return [title_of(name) for name in columns], rows


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return date_text(value, "j M Y") if isinstance(value, date) else str(getattr(value, "label", value))


def import_case_list(
    actor: Actor, data: bytes, *, date_order: str | None = None, encoding: str | None = None, preview: bool
) -> Import:
    """All or nothing: if any row has a problem, none is imported."""
    require(actor, *REGISTRARS)
    table = read_table(data, encoding)
    read_hpv_dashes(table)
    orders = date_orders(table, date_order)
    first_rows: dict[str, RowOutcome] = {}
    outcomes = []
    with transaction.atomic():
        for row in table.rows:
            outcome = RowOutcome(row.line, order_in(row, orders), PROBLEM, row.problems)
            first = first_rows.setdefault(fold(outcome.order.get("accession", "")), outcome)
            if not outcome.notes and first.order != outcome.order:
                outcome.notes.append(f"Line {first.line} has the same accession with other details.")
            if not outcome.notes:
                _place(actor, outcome)
            outcomes.append(outcome)
        result = Import(outcomes, table.ignored, not preview and all(o.outcome != PROBLEM for o in outcomes))
        record(actor, "case_list.imported", **result.counts)
        transaction.set_rollback(not result.imported)
    return result


def _place(actor: Actor, row: RowOutcome) -> None:
    try:
        (case, created), changes = file_order(actor, **{"issuer": getattr(actor, "issuer", ""), **row.order})
    except Refused as refusal:
        row.notes = [str(refusal)]
    except ValidationError as error:
        problems = error.update_error_dict({}).items()
        row.notes = [f"{title_of(name)}: {ValidationError(found).messages[0]}" for name, found in problems]
    else:
        row.outcome = NEW if created else UPDATED if changes else UNCHANGED
        if not created:
            row.notes = [
                "Confirms the patient." if name == "patient_confirmed" else f"{title_of(name)}: {change}"
                for name, change in changes.items()
            ]
        if created or changes:
            row.doubts = [f"May be the same patient as {described(p)}." for p in look_alikes(case.patient)]
            row.notes += row.doubts
