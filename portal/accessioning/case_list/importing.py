"""A preview is the import itself, rolled back, so the two cannot disagree."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.template.defaultfilters import date as date_text

from portal.accessioning.case_list.columns import HEADERS, title_of
from portal.accessioning.case_list.register import (
    BATCH,
    Identity,
    Register,
    add_all,
    among,
    is_valid,
    one_import,
)
from portal.accessioning.case_list.sheets import read_table
from portal.accessioning.case_list.values import date_orders, order_in, read_hpv_dashes
from portal.accessioning.likeness import described, look_alikes
from portal.accessioning.orders import file_order
from portal.accessioning.patients import REGISTRARS
from portal.accounts.roles import Actor, require
from portal.audit.changes import set_values
from portal.audit.models import Event
from portal.audit.trail import event_for, record
from portal.cases.models import NOT_READ, Case, RefusedFile
from portal.cases.patients import Patient
from portal.identifiers import fold
from portal.refusals import Refused

NEW, UPDATED, UNCHANGED, PROBLEM = OUTCOMES = ("new", "updated", "unchanged", "problem")
SHOWN_IN_FULL = 1000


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
    def shown(self) -> list[RowOutcome]:
        """The first rows of a long list, and every later one that has something to say."""
        return [row for place, row in enumerate(self.rows) if place < SHOWN_IN_FULL or row.notes]

    @property
    def as_read(self) -> tuple[list[str], list[tuple[RowOutcome, list[str]]]]:
        """The titles of the columns that gave anything, and each row with its values in words."""
        columns = [name for name in HEADERS if any(row.order.get(name, "") != "" for row in self.rows)]
        rows = [(row, [_in_words(row.order.get(name, "")) for name in columns]) for row in self.shown]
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
    for row in table.rows:
        outcome = RowOutcome(row.line, order_in(row, orders), PROBLEM, row.problems)
        first = first_rows.setdefault(fold(outcome.order.get("accession", "")), outcome)
        if not outcome.notes and first.order != outcome.order:
            outcome.notes.append(f"Line {first.line} has the same accession with other details.")
        outcomes.append(outcome)
    with one_import():
        for outcome in _place_plain(actor, [outcome for outcome in outcomes if not outcome.notes]):
            _place(actor, outcome)
        result = Import(outcomes, table.ignored, not preview and all(o.outcome != PROBLEM for o in outcomes))
        record(actor, "case_list.imported", **result.counts)
        transaction.set_rollback(not result.imported)
    return result


def _place_plain(actor: Actor, rows: list[RowOutcome]) -> list[RowOutcome]:
    """Open the plain new cases in bulk, and pass over the unchanged. Gives the rows that are left."""
    register = Register(actor, (Identity.of(row.order, actor) for row in rows))
    keys = {row.line: fold(row.order["accession"]) for row in rows}
    known = defaultdict(list)
    for case in among(Case.objects.select_related("assignee"), "accession_key", set(keys.values())):
        known[case.accession_key].append(case)
    refused = among(RefusedFile.objects.filter(case=None), "accession_key", set(keys.values()))
    awaited, doubtful = {file.accession_key for file in refused}, register.doubtful()
    left, opened = [], []
    for row in rows:
        patient, key = register.plain.get(Identity.of(row.order, actor)), keys[row.line]
        details = {
            name: value for name, value in row.order.items() if name not in (*Identity._fields, "accession")
        }
        if patient and known[key] and _is_unchanged(known[key], patient, details):
            row.outcome = UNCHANGED
        elif patient and not known[key] and key not in awaited and (new := _new_case(row, patient, details)):
            known[key].append(new[0])
            opened.append(new)
            row.outcome = NEW
            _doubt(row, look_alikes(patient) if patient in doubtful else register.alike.get(patient, []))
        else:
            left.append(row)
    add_all([case for case, _ in opened])
    events = (
        event
        for case, changes in opened
        for event in (
            event_for(actor, "case.opened", case),
            event_for(actor, "case.ordered", case, **changes),
        )
    )
    Event.objects.bulk_create(events, batch_size=BATCH)
    return left


def _new_case(
    row: RowOutcome, patient: Patient, details: dict[str, Any]
) -> tuple[Case, dict[str, str]] | None:
    """The case as `file_order` would leave it, or None if that would refuse it."""
    case = Case(accession=row.order["accession"], patient=patient, revision=1)
    changes = set_values(case, {**details, "patient_confirmed": True})
    try:
        case.check_details(changes)
    except ValidationError:
        return None
    return (case, changes) if is_valid(case, ["accession", *changes]) else None


def _is_unchanged(cases: list[Case], patient: Patient, details: dict[str, Any]) -> bool:
    case, *twins = cases
    ordered = case.patient_id == patient.pk and case.patient_confirmed and case.state not in NOT_READ
    return ordered and not twins and all(getattr(case, name) == value for name, value in details.items())


def _doubt(row: RowOutcome, others: list[Patient]) -> None:
    row.doubts = [f"May be the same patient as {described(other)}." for other in others]
    row.notes += row.doubts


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
            _doubt(row, look_alikes(case.patient))
