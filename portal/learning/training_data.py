"""Snapshots, labels, exports and imports, for pages, the API and commands alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet

from annotations.errors import Refused
from annotations.exchange import exporting, importing, material
from annotations.exchange.plans import Line, Plan
from annotations.learning import snapshots
from annotations.models import Cell, Image, Snapshot
from annotations.review.labels import title
from portal.accessioning.ranking import refresh_rank
from portal.accounts.roles import TRAINERS, Role, require
from portal.audit.trail import record
from portal.cases.models import Case, case_of, lock
from portal.celery import send
from portal.intake.tasks import describe_cells
from portal.learning.known_results import known_results
from portal.learning.retraining import reader_number
from portal.reports.blinding import blind_case_ids, is_blind

MAX_UPLOAD_BYTES = 1_000_000_000
LAYOUTS = {"folders": "Class folders", "coco": "COCO", "qupath": "QuPath"}


def blind_images(actor: object) -> QuerySet[Image]:
    return Image.objects.filter(slide__case_link__case__in=blind_case_ids(actor))


def take_snapshot(actor: object) -> Snapshot:
    require(actor, *TRAINERS)
    snapshot = snapshots.take_snapshot(known_results())
    record(actor, "snapshot.taken", snapshot, sha256=snapshot.sha256)
    return snapshot


def export_snapshot(actor: object, snapshot: Snapshot, layout: str) -> Iterator[bytes]:
    require(actor, *TRAINERS)
    _check_layout(layout)
    if snapshot.cells.filter(cell__image__in=blind_images(actor)).exists():
        raise PermissionDenied(
            "This snapshot holds labels from a case that is waiting for a blind reading. "
            "Export it after that, or ask an admin who does not read cases."
        )
    pieces = exporting.export(material.of_snapshot(snapshot), layout)
    record(actor, "snapshot.exported", snapshot, layout=layout)
    return pieces


def export_case(actor: object, case: Case, layout: str) -> Iterator[bytes]:
    require(actor, *TRAINERS)
    _check_layout(layout)
    if is_blind(actor, case):
        raise PermissionDenied("This case is waiting for a blind reading, so its labels cannot be exported.")
    if case.patient.training_opt_out:
        raise Refused("This patient has opted out of training, so her images and labels are not exported.")
    if not (images := material.of_images(case.images())):
        raise Refused("This case has no images to export.")
    record(actor, "case.exported", case, layout=layout)
    return exporting.export(images, layout)


def import_labelled(
    actor: object,
    source: Path | IO[bytes],
    microns_per_pixel: float | None = None,
    *,
    preview: bool = False,
    plan: str = "",
) -> Plan:
    """With `plan`, the fingerprint of a preview, it does exactly what that showed or raises Outdated."""
    require(actor, Role.PATHOLOGIST)
    done = importing.import_labelled(
        source,
        reader=reader_number(actor),
        microns_per_pixel=microns_per_pixel,
        preview=preview,
        previewed=plan,
        hidden=set(blind_images(actor).values_list("pk", flat=True)),
        around=partial(_changing, actor),
    )
    if done.applied:
        details = {"new_labels": list(done.new_labels), "columns_left_out": done.unknown_columns}
        record(actor, "labels.imported", images=done.images, labels=done.labels, **done.counts, **details)
    return done


@contextmanager
def _changing(actor: object, image: Image, lines: list[Line]) -> Iterator[None]:
    """As for any label: the case is locked, the change is audited, and a signed case is reconsidered."""
    if case := case_of(image):
        lock(case)
    yield
    if not (written := [line for line in lines if line.writes]):
        return
    changes = [f"{line.place}: {line.was or 'no label'} to {title(line.marking.label)}" for line in written]
    cells = [line.cell.pk for line in written if line.cell]
    record(actor, "labels.imported", image, case=case, cells=cells, changes=changes)
    if case:
        refresh_rank(case)
        if any(
            line.cell and line.cell.shape == Cell.Shape.NUCLEUS and not line.cell.prediction_id
            for line in written
        ):
            send(describe_cells, image.pk)


def check_upload(file: UploadedFile) -> UploadedFile:
    if (file.size or 0) > MAX_UPLOAD_BYTES:
        raise Refused(
            f"The zip is over {MAX_UPLOAD_BYTES // 10**6} MB. Split it, or use the import_labels command."
        )
    return file


def _check_layout(layout: str) -> None:
    if layout not in LAYOUTS:
        raise Refused(f"The layout must be one of: {', '.join(LAYOUTS)}.")
