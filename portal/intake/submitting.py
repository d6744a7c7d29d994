"""An image's way in: read it, find its case, store it, and wake a worker."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import connection, transaction

from annotations import errors, storage
from annotations.analysis.analysing import check_scale
from annotations.analysis.images import add_original, add_picture, check_picture, keep_whole_slide
from annotations.models import Image
from annotations.storage.disk import draft_of
from diagnosis.imaging.reading import MAX_BYTES, RefusedImage, count_pixels
from diagnosis.results import Scale
from diagnosis.slides.files import HEAD_BYTES, ONLY_A_PREVIEW, is_slide, may_be_slide
from portal.accessioning.moving import slide_of, twins
from portal.accessioning.orders import case_numbered, open_case
from portal.accessioning.patients import find_or_add_patient
from portal.accessioning.ranking import note_images_changed
from portal.accessioning.refused_files import note_arrival, note_refusal
from portal.accounts.models import Device
from portal.accounts.roles import EVERYONE, TRAINERS, Actor, require
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.intake.corrections import analyse_again
from portal.intake.models import Submission
from portal.intake.tasks import wake_worker
from portal.refusals import Refused
from portal.server.decoding import turn_to_decode

MISDIRECTED = "It was sent with this accession, but with another patient's ID. Check whose it is."


class Submitted(NamedTuple):
    image: Image
    case: Case
    created: bool


def submit(actor: Actor, *, data: bytes, **details: Any) -> Submitted:
    """The `details` are `kind` and those of `_file`. A refusal adds no patient, case or file."""
    return submit_stream(actor, io.BytesIO(data), **details)


def submit_stream(actor: Actor, file: IO[bytes], *, kind: str = "", **details: Any) -> Submitted:
    """`submit` for an open file, which is read only when its turn comes."""
    require(actor, *EVERYONE)
    with tracing_refusal(actor, details["accession"], details["name"], digest_of(file)):
        if kind != Image.Kind.SLIDE and not may_be_slide(file.read(HEAD_BYTES)):
            return _submit_picture(actor, file, kind, details)
        file.seek(0)
        with draft_of(storage.pieces(file), storage.backend().drafts) as path:
            return submit_file(actor, path, kind=kind, **details)


def submit_file(actor: Actor, path: Path, *, kind: str = "", **details: Any) -> Submitted:
    """For a file on this machine, which may be a slide of many gigabytes. The caller traces a refusal."""
    require(actor, *EVERYONE)
    with refusing_unreadable():
        if not is_slide(path, kind):
            with path.open("rb") as file:
                return _submit_picture(actor, file, kind, details)
        check_scale(_scale(details.get("microns_per_pixel"), None))
        check_case(actor, details)
        original = keep_whole_slide(path)
    add = partial(add_original, original=original, kind=Image.Kind.SLIDE)
    return _file(actor, original.sha256, add, **details)


def digest_of(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    for piece in storage.pieces(file):
        digest.update(piece)
    file.seek(0)
    return digest.hexdigest()


@contextmanager
def tracing_refusal(
    actor: Actor, accession: str, name: str, sha256: str, arrives: bool = True
) -> Iterator[None]:
    """Note on the case a refusal within the block. If there is none and the file `arrives`, clear it."""
    try:
        yield
    except (errors.Refused, ValidationError) as error:
        reason = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
        if (code := getattr(error, "code", "")) != "archive_mismatch":
            reason = MISDIRECTED if code == "other_patient" else reason
            note_refusal(
                actor, accession, name=name, sha256=sha256, reason=reason, of_case=code != "other_patient"
            )
        raise
    if arrives:
        note_arrival(sha256)


def check_case(actor: Actor, details: dict[str, Any]) -> None:
    """Refuse another patient's accession now, and not after gigabytes have been moved."""
    if details.get("into"):
        return
    with transaction.atomic():
        _open(
            actor,
            details["accession"],
            details["patient_id"],
            details.get("issuer"),
            details.get("archive", False),
        )
        transaction.set_rollback(True)


def _submit_picture(actor: Actor, file: IO[bytes], kind: str, details: dict[str, Any]) -> Submitted:
    if details["name"].lower().endswith(".mrxs"):  # a JPEG, which may show the slide's label
        raise Refused(ONLY_A_PREVIEW, code="unreadable_image")
    with refusing_unreadable(), turn_to_decode(max(file.seek(0, io.SEEK_END), count_pixels(file))):
        file.seek(0)
        checked = check_picture(file.read(MAX_BYTES + 1))
    file.seek(0)
    add = partial(add_picture, chunks=storage.pieces(file), checked=checked, kind=kind)
    return _file(actor, checked.sha256, add, **details)


@contextmanager
def refusing_unreadable() -> Iterator[None]:
    try:
        yield
    except RefusedImage as error:
        raise Refused(str(error), code="unreadable_image") from error


def _open(actor: Actor, accession: str, patient_id: str, issuer: str | None, archive: bool) -> Case:
    if archive:
        require(actor, *TRAINERS)
        case_numbered(accession)  # Its result comes first.
    issuer = issuer or (actor.issuer if isinstance(actor, Device) else "")
    return open_case(
        actor, accession, find_or_add_patient(actor, patient_id=patient_id, issuer=issuer), archive
    ).case


@transaction.atomic
def _file(
    actor: Actor,
    sha256: str,
    add: Callable[..., tuple[Image, bool]],
    *,
    name: str,
    accession: str,
    patient_id: str = "",
    into: Case | None = None,
    issuer: str | None = None,
    slide: str = "",
    microns_per_pixel: float | None = None,
    archive: bool = False,
) -> Submitted:
    """A caller that has the case at hand gives it as `into`, in place of the patient's ID."""
    device = actor if isinstance(actor, Device) else None
    scale = _scale(microns_per_pixel, device)
    _wait_for_twins(sha256)
    case = lock(into) if into else _open(actor, accession, patient_id, issuer, archive)
    image, created = case.images().filter(sha256=sha256).first(), False
    if image is None:
        image, created = add(
            slide_of(case, slide),
            name=name,
            scale=scale,
            device=device.name if device else "",
            held=not case.is_demo and twins(sha256, case).exists(),
        )
        note_images_changed(case)
        record(actor, "image.held" if image.held else "image.submitted", image, case=case)
        wake_worker(image)
    elif microns_per_pixel not in (None, image.microns_per_pixel) and not image.held:
        analyse_again(actor, image, case, scale)
    if device:
        Submission.objects.get_or_create(image=image, device=device)
    return Submitted(image, case, created)


def _scale(requested: float | None, device: Device | None) -> Scale | None:
    if requested is not None:
        return Scale(requested, "request")
    return Scale(device.microns_per_pixel, "device") if device and device.microns_per_pixel else None


def _wait_for_twins(sha256: str) -> None:
    """Two copies that arrive together must see each other. SQLite has one writer at a time anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [int(sha256[:15], 16)])
