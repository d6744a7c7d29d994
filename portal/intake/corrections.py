"""What a person does about an image that is held, has failed, or was judged at the wrong scale."""

from django.db import transaction
from django.db.models import Q, QuerySet

from annotations.analysis.analysing import request_analysis
from annotations.analysis.images import release, withdraw_scale
from annotations.models import Analysis, Image, Region
from diagnosis.results import Scale
from portal.accessioning.moving import lock_case_of
from portal.accessioning.ranking import note_images_changed
from portal.accounts.roles import STAFF, Actor, Role, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.intake.tasks import wake_worker
from portal.refusals import Conflict


def stuck_images() -> QuerySet[Image]:
    """Each kind has an index. Asked for together, they would have every image read."""
    held, *failed = (
        Image.objects.filter(kind).order_by().values("pk")
        for kind in (
            Q(held=True),
            Q(analysis__status=Analysis.Status.FAILED),
            Q(analysis__regions__status=Region.Status.FAILED),
        )
    )
    return Image.objects.filter(pk__in=held.union(*failed), slide__case_link__isnull=False)


@transaction.atomic
def release_image(actor: Actor, image: Image) -> None:
    """The admin has checked that a held image does belong to its case."""
    require(actor, Role.ADMIN)
    case = lock_case_of(image)
    if not image.held:
        raise Conflict("This image is not held.")
    release(image)
    note_images_changed(case)
    record(actor, "image.released", image, case=case)
    wake_worker(image)


@transaction.atomic
def retry(actor: Actor, image: Image) -> None:
    require(actor, Role.ADMIN)
    case = lock_case_of(image)
    if not stuck_images().filter(pk=image.pk, held=False).exists():
        raise Conflict("This image has not failed.")
    analyse_again(actor, image, case, action="image.retried")


@transaction.atomic
def correct_scale(actor: Actor, image: Image, microns_per_pixel: float | None) -> None:
    """None withdraws the scale that was given."""
    require(actor, *STAFF)
    case = lock_case_of(image)
    before = _scale_in_words(image)
    if microns_per_pixel is None:
        withdraw_scale(image)
    analyse_again(
        actor, image, case, Scale(microns_per_pixel, "request") if microns_per_pixel else None, before=before
    )


def analyse_again(
    actor: Actor,
    image: Image,
    case: Case,
    scale: Scale | None = None,
    action: str = "image.scale_corrected",
    before: str = "",
) -> None:
    """Needs the case's lock. The new result may differ, so it counts as a change to the case."""
    before = before or _scale_in_words(image)
    request_analysis(image, scale)
    note_images_changed(case)
    record(
        actor,
        action,
        image,
        case=case,
        microns_per_pixel=image.microns_per_pixel,
        scale=f"{before} → {_scale_in_words(image)}",
    )
    wake_worker(image)


def _scale_in_words(image: Image) -> str:
    return f"{image.microns_per_pixel} ({image.scale_from})" if image.microns_per_pixel else "to be estimated"
