"""Filing the pictures that are taken at a bench, by the browser or by the camera's own software."""

import io
from datetime import datetime
from typing import IO, Literal

from django.db import transaction

from annotations import storage
from annotations.analysis.images import check_picture
from annotations.models import Image
from diagnosis.imaging.reading import MAX_BYTES, RefusedImage, count_pixels
from portal.accessioning.refused_files import note_arrival, note_refusal
from portal.accounts.roles import EVERYONE, STAFF, Actor, require
from portal.audit.trail import record
from portal.bench.models import Bench, Objective, UnfiledPicture
from portal.bench.sittings import cases_around, cases_open_at, owner_between
from portal.cases.models import Case
from portal.intake.submitting import Submitted, digest_of, submit_stream
from portal.refusals import Conflict, Refused
from portal.server.decoding import turn_to_decode

UNFILED = "It is not clear whose it is, so it waits on the Bench page for a reader to file it."


def check_readable(case: Case) -> None:
    if case.is_archive or case.is_cancelled:
        raise Conflict(f"Case {case} is marked “{case.get_state_display()}”, and takes no pictures here.")


def capture(actor: Actor, case: Case, objective: Objective | None, file: IO[bytes], name: str) -> Submitted:
    check_readable(case)
    scale = objective.scale_for(count_pixels(file)) if objective else None
    return submit_stream(actor, file, name=name, accession=case.accession, into=case, microns_per_pixel=scale)


@transaction.atomic
def watched_bench(actor: Actor, name: str, folder: str) -> Bench:
    """The first folder to ask becomes the bench's own."""
    require(actor, *EVERYONE)
    bench = Bench.objects.filter(name__iexact=name).first()
    if bench is None:
        raise Refused(f"No bench is called “{name}”. Add it on the Bench page.", code="unknown_bench")
    if not bench.watched and Bench.objects.filter(pk=bench.pk, watched="").update(watched=folder):
        record(actor, "bench.changed", bench, watched=folder)
    elif bench.watched != folder:
        raise Conflict(
            f"{bench} takes its pictures from another folder. Each microscope needs a bench of its own. "
            "If the folder has moved, press “Forget the folder” in the bench's settings.",
            code="other_folder",
        )
    return bench


def take_from_folder(
    actor: Actor,
    bench: Bench,
    file: IO[bytes],
    *,
    name: str,
    saved_from: datetime,
    saved_at: datetime,
    saved_until: datetime,
    final: bool,
) -> Literal["filed", "unfiled", "known"]:
    """The file appeared between the two moments. Unless it is `final`, it may still be being written."""
    require(actor, *EVERYONE)
    sha256 = digest_of(file)
    if Image.objects.filter(sha256=sha256).exists():  # a retry, or a copy of an earlier patient's picture
        return "known"
    owner = owner_between(bench, saved_from, saved_until)

    def tell_cases(reason: str) -> None:
        """A case that was open at the time may lack a field. If it is signed already, it comes back."""
        for case in cases_open_at(bench, saved_at):
            note_refusal(actor, case.accession, name=name, sha256=sha256, reason=reason, of_case=True)

    try:
        with turn_to_decode(count_pixels(file)):
            file.seek(0)
            check_picture(file.read(MAX_BYTES + 1))
    except RefusedImage as error:
        if final:
            tell_cases(str(error))
        raise Refused(str(error), code="unreadable_image") from error
    if owner:
        capture(actor, *owner, file, name)
        return "filed"
    file.seek(0)
    storage.put(stored := f"unfiled/{sha256}", storage.pieces(file))
    details = {"name": name, "file": stored, "saved_at": saved_at}
    with transaction.atomic():
        picture, created = UnfiledPicture.objects.get_or_create(
            sha256=sha256, defaults={"bench": bench, **details}
        )
        if created:
            record(actor, "picture.unfiled", picture, bench=bench.name)
            tell_cases(UNFILED)
    return "unfiled"


def candidates(picture: UnfiledPicture) -> list[Case]:
    return cases_around(picture.bench, picture.saved_at)


def read(picture: UnfiledPicture) -> bytes:
    return b"".join(storage.read(str(picture.file)))


@transaction.atomic
def settle(actor: Actor, picture: UnfiledPicture, case: Case | None) -> None:
    """A person says whose picture it is, or with no case, that it is of no use."""
    require(actor, *STAFF)
    if not UnfiledPicture.objects.select_for_update().filter(pk=picture.pk):
        raise Conflict("Someone has dealt with this picture already.")
    if case:
        capture(actor, case, None, io.BytesIO(read(picture)), picture.name)
    record(actor, "picture.filed" if case else "picture.discarded", picture, case=case)
    note_arrival(picture.sha256)
    picture.delete()
    transaction.on_commit(lambda: storage.backend().delete(str(picture.file)))
