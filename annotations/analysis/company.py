"""What the pictures of one slide from one camera share: a scale, and the sign that they show a smear."""

from typing import cast

from django.db.models import QuerySet

from annotations.models import Analysis, Image
from diagnosis import pipeline
from diagnosis.decision.pooling import FirstLook, pool
from diagnosis.model.folder import Model
from diagnosis.results import Scale, ScaleSource

MOST_POOLED = 48
# A scale that is in use stays until the estimate has moved this far, or each new picture would redo the rest.
TOLERANCE = 0.1


def given_scale(image: Image) -> Scale | None:
    if image.microns_per_pixel is None or image.scale_from == Image.ScaleFrom.ESTIMATE:
        return None
    return Scale(image.microns_per_pixel, cast(ScaleSource, image.scale_from))


def shared_look(image: Image, model: Model) -> FirstLook | None:
    if len(together := _from_one_camera(image)) < 2:
        return None
    for each in together:
        scale = given_scale(each)
        if not each.first_look or each.first_look["given"] != (scale and scale.microns_per_pixel):
            look = pipeline.first_look(model, each.pixels(), scale)
            each.first_look = {"given": scale and scale.microns_per_pixel, "look": look}
            Image.objects.filter(pk=each.pk).update(first_look=each.first_look)
    shared, others = _pooled(image, together)
    if shared and (in_use := _estimated(others).order_by("analysis__finished_at").last()):
        assert in_use.microns_per_pixel
        if abs(in_use.microns_per_pixel / shared.microns_per_pixel - 1) <= TOLERANCE:
            return shared._replace(microns_per_pixel=in_use.microns_per_pixel)
    return shared


def left_behind(image: Image) -> list[Image]:
    """The pictures that share this one's estimated scale, but were analysed at an earlier estimate."""
    if image.is_slide or image.scale_from != Image.ScaleFrom.ESTIMATE or not image.first_look:
        return []
    _, others = _pooled(image, _from_one_camera(image))
    return list(_estimated(others).exclude(microns_per_pixel=image.microns_per_pixel))


def _from_one_camera(image: Image) -> list[Image]:
    """The image itself comes first."""
    alike = Image.objects.filter(
        slide=image.slide_id, device=image.device, width=image.width, height=image.height
    )
    alike = alike.filter(held=False).exclude(kind=Image.Kind.SLIDE).exclude(pk=image.pk)
    unknown = ("", Image.ScaleFrom.ESTIMATE)
    alike = (
        alike.exclude(scale_from__in=unknown) if given_scale(image) else alike.filter(scale_from__in=unknown)
    )
    return [image, *alike[:MOST_POOLED]]


def _pooled(image: Image, together: list[Image]) -> tuple[FirstLook | None, list[int]]:
    looks = {
        each.pk: FirstLook(*each.first_look["look"])
        for each in together
        if each.first_look and each.first_look["look"]
    }
    shared = dict(zip(looks, pool(list(looks.values())), strict=True))
    own = shared.pop(image.pk, None)
    return own, [pk for pk, look in shared.items() if own and look == own]


def _estimated(ids: list[int]) -> QuerySet[Image]:
    finished = (Analysis.Status.ASSESSED, Analysis.Status.NOT_ASSESSABLE)
    return Image.objects.filter(
        pk__in=ids, scale_from=Image.ScaleFrom.ESTIMATE, analysis__status__in=finished
    )
