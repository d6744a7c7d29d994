"""Putting right a case or an image that was filed under the wrong patient."""

from datetime import date

from django.db import transaction
from django.db.models import QuerySet

from annotations.analysis.images import move_images, move_slide
from annotations.models import Image, Slide
from portal.accessioning.likeness import described
from portal.accessioning.patients import find_or_add_patient, find_patient, match_identity
from portal.accessioning.ranking import note_change, note_images_changed
from portal.accounts.roles import Actor, Role, require
from portal.audit.trail import record
from portal.cases.models import Case, case_of, lock
from portal.cases.patients import AFTER_BIRTH
from portal.identifiers import check_identifiers
from portal.refusals import Conflict, Refused, require_reason
from portal.reports.recount import recount

FIRST_SLIDE = "1"


def slide_of(case: Case, name: str) -> Slide:
    """The case's slide of that name, which is added if it is new. Needs the case's lock."""
    name = name or FIRST_SLIDE
    check_identifiers(slide=name)
    link = case.slide_links.filter(name=name).first()
    if link is None:
        link = case.slide_links.create(
            name=name, slide=Slide.objects.create(subject=case.patient.subject_key)
        )
    return link.slide


@transaction.atomic
def move_case(
    actor: Actor,
    case: Case,
    *,
    patient_id: str,
    issuer: str = "",
    name: str = "",
    birth_date: date | None = None,
    reason: str,
) -> Case:
    """File a case under another patient. One who is new needs a name, so that a typing slip adds nobody."""
    check_reason(actor, reason)
    if not (name or find_patient(patient_id, issuer)):
        raise Refused("No patient has this ID from this issuer. To add her, give her name as well.")
    patient = find_or_add_patient(actor, patient_id=patient_id, issuer=issuer)
    match_identity(actor, patient, name=name, birth_date=birth_date)
    case = lock(case)
    if patient == case.patient:
        raise Refused("The case is filed under this patient already.")
    for field, day in case.dates_before(patient.birth_date).items() if patient.birth_date else ():
        raise Refused(
            f"{described(patient)} was born after this case's {AFTER_BIRTH[field]}, on {day:%d %b %Y}. "
            "Check the patient ID, or correct the date first."
        )
    details = {"reason": reason, "from": case.patient.full_identifier, "to": patient.full_identifier}
    record(actor, "case.moved_out", case, **details)
    recount([case.patient_id])
    case.patient, case.patient_confirmed = patient, True
    case.save(update_fields=["patient", "patient_confirmed"])
    for link in case.slide_links.select_related("slide"):
        move_slide(link.slide, patient.subject_key)
    note_change(case, reopen=True)
    record(actor, "case.moved_in", case, **details)
    return case


@transaction.atomic
def move_image(actor: Actor, image: Image, *, to: Case, slide: str = "", reason: str) -> None:
    check_reason(actor, reason)
    source, target = lock_case_of(image, also=to), lock(to)
    if source == target:
        raise Refused("The image is in this case already.")
    file_image(image, target, slide)
    for case, action in ((source, "image.moved_out"), (target, "image.moved_in")):
        note_images_changed(case)
        record(actor, action, image, case=case, reason=reason, **{"from": str(source), "to": str(target)})


def file_image(image: Image, case: Case, slide: str) -> None:
    if case.is_archive and (source := case_of(image)) and not source.is_archive:
        raise Conflict(f"Case {case} is in the archive, where nobody would read this image.")
    if case.is_cancelled:
        raise Conflict(f"Case {case} was cancelled, so nobody would read this image.", code="cancelled")
    if case.images().filter(sha256=image.sha256).exists():
        raise Conflict(f"Case {case} already has this image, and one copy is enough.")
    move_images([image], slide_of(case, slide))


def twins(sha256: str, case: Case) -> QuerySet[Case]:
    """Other patients' cases that have these very bytes. One of the two must be misfiled."""
    real = Case.objects.filter(is_demo=False).exclude(patient=case.patient_id)
    return real.filter(slide_links__slide__images__sha256=sha256)


def lock_case_of(image: Image, also: Case | None = None) -> Case:
    """Lock the image's case and bring `image` up to date. Two cases are locked in one order."""
    seen = case_of(image)
    list(Case.objects.select_for_update().filter(pk__in=[c.pk for c in (seen, also) if c]).order_by("id"))
    case = case_of(image)
    if case is None or case != seen:
        raise Conflict("Someone else has just moved this image.")
    image.refresh_from_db()
    return case


def check_reason(actor: Actor, reason: str) -> None:
    require(actor, Role.ADMIN)
    require_reason(reason)
