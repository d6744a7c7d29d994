"""An image's way in: read it, find its case, store it, and wake a worker."""

import hashlib
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet

from annotations.images import add_image
from annotations.models import Image
from diagnosis.reading import RefusedImage, read_image
from diagnosis.results import Scale
from portal.accounts.models import Device
from portal.accounts.roles import EVERYONE, Actor, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.moving import slide_of
from portal.cases.orders import open_case
from portal.cases.patients import find_or_add_patient
from portal.cases.ranking import note_images_changed
from portal.intake.corrections import analyse_again
from portal.intake.models import Submission
from portal.intake.tasks import wake_worker
from portal.refusals import Refused


class Submitted(NamedTuple):
    image: Image
    case: Case
    created: bool


def submit(
    actor: Actor,
    *,
    data: bytes,
    name: str,
    accession: str,
    patient_id: str,
    issuer: str | None = None,
    slide: str = "",
    microns_per_pixel: float | None = None,
    kind: str = "",
) -> Submitted:
    """A refusal leaves nothing behind: no patient, no case and no file."""
    require(actor, *EVERYONE)
    if kind == "slide":
        raise Refused("Whole slides are not supported yet. Send fields or single cells.", code="whole_slide")
    try:
        picture = read_image(data)
    except RefusedImage as error:
        raise Refused(str(error), code="unreadable_image") from error
    device = actor if isinstance(actor, Device) else None
    issuer = issuer or (device.issuer if device else "")
    scale = _scale(microns_per_pixel, device)
    sha256 = hashlib.sha256(data).hexdigest()

    with transaction.atomic():
        _wait_for_twins(sha256)
        patient = find_or_add_patient(actor, patient_id=patient_id, issuer=issuer)
        case, _ = open_case(actor, accession, patient)
        image, created = case.images().filter(sha256=sha256).first(), False
        if image is None:
            image, created = add_image(
                slide_of(case, slide),
                data,
                name=name,
                picture=picture,
                scale=scale,
                kind=kind,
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


def twins(sha256: str, case: Case) -> QuerySet[Case]:
    """Other patients' cases that have these very bytes. One of the two must be misfiled."""
    real = Case.objects.filter(is_demo=False).exclude(patient=case.patient_id)
    return real.filter(slide_links__slide__images__sha256=sha256)


def _scale(requested: float | None, device: Device | None) -> Scale | None:
    if requested is not None:
        return Scale(requested, "request")
    return Scale(device.microns_per_pixel, "device") if device and device.microns_per_pixel else None


def _wait_for_twins(sha256: str) -> None:
    """Two copies that arrive together must see each other. SQLite has one writer at a time anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [int(sha256[:15], 16)])
