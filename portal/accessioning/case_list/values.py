"""Turning a table's cells into orders."""

import re
from typing import Any

from django.utils import timezone

from portal.accessioning.case_list import dates
from portal.accessioning.case_list.columns import CASE_LIST, DATES, IDENTIFIERS, REQUIRED, Columns, title_of
from portal.accessioning.case_list.sheets import Row, Table, Value
from portal.accessioning.spellings import HPV_REASONS, genotype_in, specimen_in
from portal.accounts.models import User
from portal.cases.models import Case
from portal.identifiers import unicode_forms
from portal.refusals import Refused

DASHES = ("-", "\u2010", "\u2011", "\u2012", "–", "—", "\u2212", "\uff0d")
PLUSES = ("+", "+ve", "(+)", "\uff0b")
CHOICES: dict[str, dict[Any, tuple[str, ...]]] = {
    "hpv": {
        Case.Hpv.POSITIVE: ("positive", "pos", *PLUSES, "detected"),
        Case.Hpv.NEGATIVE: (
            "negative",
            "neg",
            "not detected",
            *(form.format(dash) for dash in DASHES for form in ("{}ve", "({})")),
        ),
        Case.Hpv.PENDING: ("pending",),
        Case.Hpv.NOT_DONE: ("not done", "not_done", "not tested"),
    },
    "hpv_reason": {**HPV_REASONS},
    "priority": {Case.Priority.URGENT: ("urgent", "stat"), Case.Priority.ROUTINE: ("routine", "normal")},
    "high_risk": {True: ("yes", "y", "true", "1", "x"), False: ("no", "n", "false", "0")},
}
PLACEHOLDERS = {*DASHES, "n/a", "#n/a", "null", "unknown"}


class DateOrderNeeded(Refused):
    def __init__(self, title: str, example: str) -> None:
        super().__init__(
            f"In {title}, {example} could be day-first or month-first. Say which it is.",
            code="date_order_needed",
        )


def date_orders(table: Table, chosen: str | None, known: Columns = CASE_LIST) -> dict[str, str | None]:
    orders: dict[str, str | None] = {}
    for column in known.dates:
        values = [row.cells[column] for row in table.rows if column in row.cells]
        proven = dates.proven_orders(values)
        if len(proven) > 1 or dates.half_converted(values):
            raise Refused(
                f"The column {known.title_of(column)} mixes day-first and month-first dates, "
                "or dates and text. Write them all as YYYY-MM-DD."
            )
        if not (proven or chosen) and (example := dates.ambiguous_example(values)):
            raise DateOrderNeeded(known.title_of(column), example)
        orders[column] = proven.pop() if proven else chosen
    return orders


def read_hpv_dashes(table: Table) -> None:
    """A dash for HPV is a negative, unless the list has no plus and may be using dashes for "nothing"."""
    results = {str(row.cells.get("hpv", "")).casefold() for row in table.rows}
    spelt_out = not results.isdisjoint(CHOICES["hpv"][Case.Hpv.NEGATIVE])
    elsewhere = any(v in DASHES for row in table.rows for column, v in row.cells.items() if column != "hpv")
    for row in table.rows:
        if (dash := row.cells.get("hpv")) not in DASHES:
            continue
        if results.isdisjoint(PLUSES) and (spelt_out or elsewhere):
            row.problems.append(
                f"HPV: “{dash}” could mean negative or no result. Write negative, or leave the cell empty."
            )
        else:
            row.cells["hpv"] = Case.Hpv.NEGATIVE.value


def order_in(row: Row, orders: dict[str, str | None]) -> dict[str, Any]:
    """The arguments of `place_order`. What cannot be read is added to the row's problems."""
    order, remarks = {}, []
    for column, value in row.cells.items():
        if str(value).casefold() in PLACEHOLDERS:
            continue
        try:
            if (column == "last_period" and _is_remark(value)) or (
                column == "specimen" and not specimen_in(str(value))
            ):
                remarks.append(f"{title_of(column)}: {' '.join(read_cell('history', value, None).split())}")
            else:
                order[column] = read_cell(column, value, orders.get(column))
        except Refused as problem:
            row.problems.append(f"{title_of(column)}: “{value}” {problem}")
    missing = [c for c in REQUIRED if str(row.cells.get(c, "-")).casefold() in PLACEHOLDERS]
    row.problems += [f"{title_of(column)} is missing." for column in missing]
    parts = " ".join(order.pop(part) for part in ("given_name", "family_name") if part in order)
    for remark in remarks:
        order["history"] = _history_with(remark, order)
    return {"name": parts, **order}


def _is_remark(value: Value) -> bool:
    """Words, such as “postmenopausal” or “2 years ago”, but not a mistyped date or a spreadsheet's error."""
    if not isinstance(value, str) or value.startswith("#") or re.search(r"\d{5}", value):
        return False
    return any(letter.isalpha() for letter in value) and len(re.findall(r"\d+", value)) < 2


def _history_with(remark: str, order: dict[str, Any]) -> str:
    """A row with no history of its own adds to the case's, which it must not wipe."""
    known = Case.objects.filter(
        accession__iexact=order.get("accession", ""),
        patient__identifier__in=unicode_forms(order.get("patient_id", "")),
    )
    history = order.get("history") or known.values_list("history", flat=True).first() or ""
    return history if remark in history.splitlines() else f"{history}\n{remark}".strip()


def read_cell(column: str, value: Value, date_order: str | None) -> Any:
    """A refusal's text follows the value in a sentence."""
    if column in DATES:
        if re.fullmatch(r"\d{5}(\.\d+)?", str(value)):
            raise Refused("is a spreadsheet's day number. Format the column as dates.")
        try:
            moment = dates.read_date(value, date_order, birth=column == "birth_date")
        except (ValueError, OverflowError) as error:
            raise Refused("is not a date. Write it as YYYY-MM-DD.") from error
        if column != "received_at":
            return moment.date()
        return moment if moment.tzinfo else timezone.make_aware(moment)
    if column == "history" and not isinstance(value, str):
        return f"{value:%Y-%m-%d}"
    if not isinstance(value, str):
        raise Refused("was turned into a date by the spreadsheet. Format the column as text.")
    if re.search("[\0-\t\v-\x1f\x7f-\x9f]", value) or (column in IDENTIFIERS and "\n" in value):
        raise Refused("holds a line break or a control character.")
    if "\ufffd" in value:
        raise Refused("has lost a letter, in an earlier change of encoding. Type it again.")
    if column != "history":
        value = " ".join(value.split())
    if column in (*REQUIRED, "order_number") and re.fullmatch(
        r"\d([.,]\d+)?E\+\d+|\d+[.,]0|#[A-Z/0]+[!?]", value, re.IGNORECASE
    ):
        raise Refused("was changed by a spreadsheet, and may have lost digits. Format the column as text.")
    if column in CHOICES:
        for choice, spellings in CHOICES[column].items():
            if value.casefold() in spellings:
                return choice
        raise Refused(f"is not one of: {', '.join(spellings[0] for spellings in CHOICES[column].values())}.")
    if column == "specimen":
        return specimen_in(value)
    if column == "hpv_genotype":
        if genotype := genotype_in(value):
            return genotype
        raise Refused("is not a list of high-risk types. Write 16, 18/45 or other, with commas between.")
    if column == "assignee":
        if reader := User.objects.readers().filter(username__iexact=value).first():
            return reader
        raise Refused("is not the username of a cytotechnologist or pathologist.")
    return value
