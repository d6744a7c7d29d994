"""A file that arrives in pieces. They wait in the shared storage, so any web machine can take the next."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotations import storage
from annotations.storage.disk import draft_of
from diagnosis.slides.files import MAX_SLIDE_BYTES, TOO_LARGE
from portal.accessioning.refused_files import note_refusal
from portal.accounts.models import Device, User
from portal.accounts.roles import CONSOLE, EVERYONE, require
from portal.cases.models import case_of
from portal.intake.models import Piece, Upload
from portal.intake.submitting import Submitted, check_case, submit_file, tracing_refusal
from portal.refusals import Conflict, Refused, TooLarge

SMALLEST_PIECE = 2**16
MOST_UNFINISHED = 20
KEPT_FOR = timedelta(days=7)
COUNTED_WITHIN = timedelta(minutes=5)  # longer than a request waits for the database
FOLDER = "uploads"


def uploads_of(actor: User | Device) -> QuerySet[Upload]:
    return Upload.objects.filter(**_owner(actor)).order_by("created_at")


def start(
    actor: User | Device, *, name: str, size: int, key: str = "", sha256: str = "", **details: Any
) -> tuple[Upload, bool]:
    """A new upload, or the unfinished one of the same file for the same case."""
    require(actor, *EVERYONE)
    file = {"name": name, "size": size, "key": key, "sha256": sha256.lower()}
    with tracing_refusal(actor, details["accession"], name, _identity(Upload(**file)), arrives=False):
        if size > MAX_SLIDE_BYTES:
            raise TooLarge(TOO_LARGE)
        check_case(actor, details)
    details = {field: value for field, value in details.items() if value}
    unfinished = uploads_of(actor).filter(image=None)
    for upload in unfinished.filter(**file) if key or sha256 else []:
        if upload.details == details:
            return upload, False
    if unfinished.count() >= MOST_UNFINISHED:
        raise Conflict(f"You have {MOST_UNFINISHED} unfinished uploads. Finish or remove one first.")
    return Upload.objects.create(**_owner(actor), **file, details=details), True


def add_piece(upload: Upload, offset: int, data: bytes) -> None:
    """The piece is stored before it is counted, so whatever is counted can be put together."""
    if offset != upload.received or upload.image_id:
        raise _out_of_step(upload)
    end = offset + len(data)
    if end > upload.size:
        raise Refused(f"The piece goes past the file's size of {upload.size} bytes.")
    if len(data) < SMALLEST_PIECE and (end < upload.size or not data):
        raise Refused(f"Every piece but the last must have at least {SMALLEST_PIECE} bytes.")
    name = f"{FOLDER}/{upload.pk}-{uuid.uuid4().hex}"
    storage.put(name, [data])
    with transaction.atomic():
        in_step = Upload.objects.filter(pk=upload.pk, received=offset)
        if counted := in_step.update(received=end, touched_at=timezone.now()):
            upload.pieces.create(offset=offset, file=name)
            upload.received = end
    if not counted:
        storage.backend().delete(name)
        raise _out_of_step(Upload.objects.filter(pk=upload.pk).first() or upload)


def finish(actor: User | Device, upload: Upload) -> Submitted:
    """Submit the file. Asking again gives the same image, as after an answer that was lost."""
    if upload.image and (case := case_of(upload.image)):
        return Submitted(upload.image, case, created=False)
    if upload.received < upload.size:
        raise _out_of_step(upload)
    with tracing_refusal(actor, upload.details["accession"], upload.name, _identity(upload)):
        return _assemble(actor, upload)


def _assemble(actor: User | Device, upload: Upload) -> Submitted:
    digest = hashlib.sha256()
    try:
        with draft_of(storage.hashing(_bytes_of(upload), digest), storage.backend().drafts) as path:
            if path.stat().st_size != upload.size or upload.sha256 not in ("", digest.hexdigest()):
                raise Refused("The file did not arrive as it was announced. Send it again.", code="mismatch")
            submitted = submit_file(actor, path, name=upload.name, **upload.details)
    except FileNotFoundError as error:
        if done := Upload.objects.filter(pk=upload.pk).exclude(image=None).first():
            return finish(actor, done)  # another request got there first
        abandon(upload)
        raise Refused("Part of the upload is no longer on the server. Send it again.") from error
    except Conflict:
        raise  # The file is good, and an admin may yet put the case right.
    except Refused:
        abandon(upload)
        raise
    Upload.objects.filter(pk=upload.pk).update(image=submitted.image)
    _remove_pieces(upload)
    return submitted


def abandon(upload: Upload) -> None:
    _remove_pieces(upload)
    upload.delete()


def sweep(at_start: bool) -> None:
    for upload in Upload.objects.filter(touched_at__lt=timezone.now() - KEPT_FOR):
        if not upload.image_id:
            trace = {"name": upload.name, "sha256": _identity(upload), "reason": "Only part of it arrived."}
            note_refusal(
                upload.user or upload.device or CONSOLE, upload.details["accession"], of_case=False, **trace
            )
        abandon(upload)
    _remove_strays()


def _remove_strays() -> None:
    """Pieces that a crash left: those of an upload that has ended, and those stored but never counted."""
    backend = storage.backend()
    try:
        stored = backend.listdir(FOLDER)[1]
    except FileNotFoundError:
        return
    Piece.objects.exclude(upload__image=None).delete()
    counted = set(Piece.objects.values_list("file", flat=True))
    unfinished = {str(pk) for pk in Upload.objects.filter(image=None).values_list("pk", flat=True)}
    for name in stored:
        path = f"{FOLDER}/{name}"
        with suppress(FileNotFoundError):
            if path not in counted and (
                name.partition("-")[0] not in unfinished
                or backend.get_modified_time(path) < timezone.now() - COUNTED_WITHIN
            ):
                backend.delete(path)


def _identity(upload: Upload) -> str:
    """What tells that a file has been sent again, before its bytes are known."""
    return upload.sha256 or hashlib.sha256(repr((upload.name, upload.size, upload.key)).encode()).hexdigest()


def _bytes_of(upload: Upload) -> Iterator[bytes]:
    names = list(upload.pieces.order_by("offset").values_list("file", flat=True))
    if not names:
        raise FileNotFoundError
    for name in names:
        yield from storage.read(name)


def _remove_pieces(upload: Upload) -> None:
    for piece in Piece.objects.filter(upload=upload.pk):
        storage.backend().delete(piece.file)
    Piece.objects.filter(upload=upload.pk).delete()


def _owner(actor: User | Device) -> dict[str, Any]:
    return {"device": actor} if isinstance(actor, Device) else {"user": actor}


def _out_of_step(upload: Upload) -> Conflict:
    message = f"The server has {upload.received} of {upload.size} bytes. Go on from there."
    return Conflict(message, code="out_of_step", received=upload.received)
