"""Importing a history. A preview is the import itself, rolled back, so the two cannot disagree."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date

from django.core.exceptions import ValidationError
from django.db import transaction

from portal.accessioning.case_list.register import BATCH, Identity, Register, among, batches, one_import
from portal.accessioning.likeness import described
from portal.accessioning.patients import REGISTRARS, find_or_add_patient, match_identity
from portal.accounts.roles import Actor, require
from portal.audit.changes import set_values
from portal.audit.models import Event
from portal.audit.trail import event_for, record
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.history.models import PastResult
from portal.quality.history.conflicts import Group, Key, joined, mark_conflicts
from portal.quality.history.reading import HistoryRow, read_history
from portal.refusals import Refused
from portal.reports.bethesda import HSIL_OR_WORSE
from portal.reports.lookback import look_back_on
from portal.reports.models import LookBack
from portal.reports.past_results import change_past_result, date_problem
from portal.reports.recount import recount

COUNTS = ("new", "corrected", "unchanged", "new_patients", "possible_duplicates", "ungraded", "look_backs")
Test = PastResult.Test


@dataclass
class HistoryImport:
    rows: list[HistoryRow]
    ignored_columns: list[str]
    imported: bool = False
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    wordings: Counter[tuple[str, str]] = field(
        default_factory=Counter
    )  # the words, and what they were read as

    @property
    def problems(self) -> list[HistoryRow]:
        return [row for row in self.rows if row.problems]

    @property
    def noted(self) -> list[HistoryRow]:
        return [row for row in self.rows if row.notes and not row.problems]

    @property
    def summary(self) -> str:
        return (
            "Results: {new:,} new, {corrected:,} corrected, {unchanged:,} here already. "
            "New patients: {new_patients:,}. Look-backs opened: {look_backs:,}."
        ).format(**self.counts)


def import_history(
    actor: Actor,
    data: bytes,
    *,
    date_order: str | None = None,
    encoding: str | None = None,
    preview: bool = False,
    skip_problems: bool = False,
) -> HistoryImport:
    """If a row has a problem, nothing is imported, unless `skip_problems` asks for the other rows."""
    require(actor, *REGISTRARS)
    outcome = HistoryImport(*read_history(data, date_order, encoding))
    with one_import():
        groups = _by_key(_patients(actor, outcome))
        stored = defaultdict(list)
        for past in among(PastResult.objects.all(), "patient", {patient for patient, _, _ in groups}):
            stored[past.patient_id, past.test, past.key].append(past)
        mark_conflicts(actor, groups, stored)
        _store(actor, outcome, _usable(outcome, groups), stored)
        outcome.imported = not preview and (skip_problems or not outcome.problems)
        record(actor, "history.imported", **outcome.counts, rows_left_out=len(outcome.problems))
        transaction.set_rollback(not outcome.imported)
    return outcome


def _patients(actor: Actor, outcome: HistoryImport) -> list[tuple[HistoryRow, Patient]]:
    for row in outcome.rows:
        _check_dates(row, row.who.get("birth_date"))
    rows = [(row, Identity.of(row.who, actor)) for row in outcome.rows if row.results and not row.problems]
    before, register = Patient.objects.count(), Register(actor, (who for _, who in rows))
    known: dict[Identity, Patient | str] = dict(register.plain)
    placed = []
    for row, who in rows:
        patient = known.get(who) or known.setdefault(who, _by_the_rules(actor, who))
        if isinstance(patient, str):
            row.problems.append(patient)
        elif _check_dates(row, patient.birth_date):
            placed.append((row, patient))
            if others := register.alike.pop(patient, None):
                row.notes += [f"May be the same patient as {described(other)}." for other in others]
                outcome.counts["possible_duplicates"] += 1
    outcome.counts["new_patients"] = Patient.objects.count() - before
    return placed


def _by_the_rules(actor: Actor, who: Identity) -> Patient | str:
    """The patient, or why the row cannot be hers."""
    try:
        with transaction.atomic():
            patient = find_or_add_patient(actor, patient_id=who.patient_id, issuer=who.issuer)
            match_identity(actor, patient, name=who.name, birth_date=who.birth_date)
    except Refused as refusal:
        return str(refusal)
    except ValidationError as error:
        return " ".join(error.messages)
    return patient


def _check_dates(row: HistoryRow, born: date | None) -> bool:
    for day in {result.taken_on for result in row.results}:
        if problem := date_problem(day, born):
            row.problems.append(f"{day:%d %b %Y}: {problem}")
    return not row.problems


def _by_key(placed: list[tuple[HistoryRow, Patient]]) -> dict[Key, Group]:
    groups: dict[Key, Group] = defaultdict(list)
    for row, patient in placed:
        for result in row.results:
            result.patient = patient
            groups[patient.pk, result.test, result.key].append((row, result))
    return groups


def _usable(outcome: HistoryImport, groups: dict[Key, Group]) -> dict[Key, tuple[HistoryRow, PastResult]]:
    """Rows with one accession are one result. The parts of a biopsy are joined under the gravest."""
    found = {}
    for key, group in groups.items():
        if not (usable := [pair for pair in group if not pair[0].problems]):
            continue
        outcome.wordings.update((one.text[:80], one.summary) for _, one in usable if one.test != Test.HPV)
        found[key] = usable[0]
        for _, part in usable[1:]:
            set_values(usable[0][1], joined(usable[0][1], part))
    return found


def _store(
    actor: Actor,
    outcome: HistoryImport,
    found: dict[Key, tuple[HistoryRow, PastResult]],
    stored: dict[Key, list[PastResult]],
) -> None:
    patients, counts = {patient for patient, _, _ in found}, outcome.counts
    reported = Case.objects.filter(reports__version=1).only("patient", "accession_key")
    here = {
        (case.patient_id, Test.CYTOLOGY.value, case.accession_key)
        for case in among(reported, "patient", patients)
    }
    new = []
    for key, (row, result) in found.items():
        if key in stored:
            changes = [
                change
                for past in stored[key]
                for change in change_past_result(actor, past, joined(past, result)).values()
            ]
            row.notes += [f"Corrects {result}: {change}." for change in dict.fromkeys(changes)]
            counts["corrected" if changes else "unchanged"] += 1
        elif key in here:
            counts["unchanged"] += 1
        else:
            new.append(result)
    PastResult.objects.bulk_create(new, batch_size=BATCH)
    counts["new"], counts["ungraded"] = len(new), sum(not result.result for result in new)
    added = Counter(result.patient for result in new)
    events = (event_for(actor, "history.added", patient, results=count) for patient, count in added.items())
    Event.objects.bulk_create(events, batch_size=BATCH)

    before = LookBack.objects.count()
    for batch in batches(sorted(patients)):
        for patient in Patient.objects.filter(
            pk__in=batch, cases__reports__result__in=HSIL_OR_WORSE
        ).distinct():
            look_back_on(patient)
    for batch in batches([patient.pk for patient in added]):
        recount(batch)
    counts["look_backs"] = LookBack.objects.count() - before
