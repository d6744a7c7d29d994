"""Bringing an archive into the lab. Doing it again adds what is missing, and corrects results."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q, QuerySet

from annotations import errors
from annotations.learning.splits import assign_splits, keep_split
from annotations.models import Analysis, Image, Subject
from annotations.models.learning import Split
from diagnosis.progress import Progress, quietly, tracked
from portal.accessioning.orders import find_case, open_case
from portal.accessioning.patients import find_or_add_patient
from portal.accounts.roles import TRAINERS, Actor, require
from portal.archive.reading import Archive, Entry
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.models import Case
from portal.intake.submitting import Submitted

HALVES = "halves"
USES = {
    HALVES: "Half of the patients teach the model, and half prove it",
    Split.TRAINING.value: "All teach the model",
    Split.VALIDATION.value: "All prove it",
}
UNKNOWN_ISSUER = "Archive"  # For a case with no patient ID, whose accession then stands for its patient.


def archive_cases() -> QuerySet[Case]:
    return Case.objects.filter(state=Case.State.ARCHIVE)


def archive_images() -> QuerySet[Image]:
    return Image.objects.filter(slide__case_link__case__state=Case.State.ARCHIVE)


def waiting_images() -> QuerySet[Image]:
    return archive_images().filter(analysis__status=Analysis.Status.QUEUED)


def progress_of_archive() -> dict[str, int]:
    waiting = Count("pk", filter=Q(analysis__status=Analysis.Status.QUEUED))
    return {
        "cases": archive_cases().count(),
        **archive_images().aggregate(images=Count("pk"), waiting=waiting),
    }


def details_of(entry: Entry) -> dict[str, Any]:
    """What each of the case's files is submitted with."""
    return {
        "accession": entry.accession,
        "patient_id": entry.patient_id or entry.accession,
        "issuer": entry.issuer if entry.patient_id else UNKNOWN_ISSUER,
        "microns_per_pixel": entry.microns_per_pixel,
        "archive": True,
    }


@transaction.atomic
def open_cases(actor: Actor, archive: Archive, *, use: str = HALVES, preview: bool = False) -> None:
    """Sets each entry's outcome, or adds to its problems. A row with a problem stops no other."""
    require(actor, *TRAINERS)
    results = defaultdict(set)
    for entry in archive.usable:
        try:
            results[_open(actor, entry).patient.subject_key].add(entry.result)
        except (errors.Refused, ValidationError) as error:
            entry.problems.append(_sentence(error))
    if use == HALVES:
        assign_splits(results, (), halves=True)
    else:
        if others := Subject.objects.filter(key__in=results).exclude(split=use).count():
            archive.notes.append(f"{others} of these patients are on the other side already, and stay there.")
        for subject in results:
            keep_split(subject, use)
    if preview:
        transaction.set_rollback(True)


def send_files(
    archive: Archive,
    submit: Callable[[PurePosixPath, dict[str, Any]], Submitted],
    progress: Progress = quietly,
) -> list[str]:
    """Gives a sentence for each file that was refused or held."""
    faults = []
    for entry in tracked(archive.usable, "Storing the cases", progress):
        for path in entry.files:
            try:
                if submit(path, {"name": path.name, **details_of(entry)}).image.held:
                    faults.append(f"{path}: The same file is in another patient's case, so it is held.")
            except (errors.Refused, ValidationError, PermissionError, FileNotFoundError) as error:
                faults.append(f"{path}: {_sentence(error)}")
    return faults


@transaction.atomic
def _open(actor: Actor, entry: Entry) -> Case:
    details, known = details_of(entry), find_case(entry.accession)
    patient = find_or_add_patient(actor, patient_id=details["patient_id"], issuer=details["issuer"])
    case = open_case(actor, entry.accession, patient, archive=True).case
    before = case.known_result
    given = {"known_result": entry.result, "histology": entry.histology, "collected_on": entry.collected_on}
    if changes := apply_changes(case, {name: value for name, value in given.items() if value}):
        record(actor, "archive.changed" if known else "archive.added", case, **changes)
    entry.outcome = (
        "New" if not known else "Already here" if before == entry.result else f"Corrected from {before}"
    )
    return case


def _sentence(error: Exception) -> str:
    return " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
