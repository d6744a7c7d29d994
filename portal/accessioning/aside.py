"""Taking an image out of its case, and bringing it back."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from annotations.analysis.images import move_images
from annotations.models import Image, Slide
from portal.accessioning.moving import check_reason, file_image, lock_case_of, twins
from portal.accessioning.ranking import note_change, note_images_changed, refresh_rank
from portal.accounts.roles import Actor
from portal.audit.models import Event
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.refusals import Conflict


class Aside(NamedTuple):
    image: Image
    case: Case
    slide: str
    reason: str
    by: str
    at: datetime


@transaction.atomic
def set_aside(actor: Actor, image: Image, *, reason: str) -> None:
    """Its bytes and reviews are kept, but are not shown or learnt from."""
    check_reason(actor, reason)
    case = lock_case_of(image)
    record(actor, "image.set_aside", image, case=case, slide=image.slide.case_link.name, reason=reason)
    Image.objects.filter(pk=image.pk).update(held=True)
    move_images([image], Slide.objects.create(subject=uuid.uuid4()))
    note_change(case, reopen=not image.held)  # A held image was never part of what was signed.
    refresh_rank(case)


def images_aside() -> QuerySet[Image]:
    return Image.objects.filter(held=True, slide__case_link=None, slide__imported=False).order_by("-slide")


def origins(images: Iterable[Image]) -> list[Aside]:
    """Where each image was, and who set it aside. The audit trail is the record of that."""
    by_id = {str(image.pk): image for image in images}
    events = Event.objects.filter(action="image.set_aside", target_id__in=by_id).order_by("id")
    latest = {event.target_id: event for event in events}
    cases = Case.objects.select_related("patient").in_bulk([event.case_id for event in events])
    return [
        Aside(image, cases[e.case_id], e.details.get("slide", ""), e.details["reason"], e.actor, e.at)
        for pk, image in by_id.items()
        for e in [latest[pk]]
    ]


@transaction.atomic
def bring_back(actor: Actor, image: Image, *, to: Case, slide: str = "", reason: str) -> None:
    """It is held again if it was never released, or if another patient has the same file by now."""
    check_reason(actor, reason)
    case = lock(to)
    image.refresh_from_db(from_queryset=Image.objects.select_for_update())
    if not images_aside().filter(pk=image.pk).exists():
        raise Conflict("This image has been brought back already.")
    [origin] = origins([image])
    file_image(image, case, slide or (origin.slide if origin.case == case else ""))
    image.held = not image.analysis_id or (not case.is_demo and twins(image.sha256, case).exists())
    image.save(update_fields=["held"])
    note_images_changed(case)
    record(actor, "image.brought_back", image, case=case, reason=reason)
