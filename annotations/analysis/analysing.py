"""An analysis, from request to result. The database holds the work; a task only says to look at it."""

import time
from dataclasses import asdict
from functools import cache, partial
from typing import cast

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotations.analysis import regions, versions
from annotations.analysis.company import given_scale, shared_look
from annotations.analysis.findings import cells_in, record_findings, unmatched_reviewed_cells
from annotations.analysis.leases import MAX_ATTEMPTS, attempt, renewing, to_resend
from annotations.errors import Refused
from annotations.models import Analysis, Image, Region
from diagnosis import pipeline
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL, Kind, Scale

KEPT_FAILING = f"The analysis failed {MAX_ATTEMPTS} times. An admin can retry it; the log has the cause."
SUPERSEDED = "A newer analysis of this image was asked for."


def check_scale(scale: Scale | None) -> None:
    if scale and not MIN_MICRONS_PER_PIXEL <= scale.microns_per_pixel <= MAX_MICRONS_PER_PIXEL:
        raise Refused(
            f"The scale must be from {MIN_MICRONS_PER_PIXEL} to {MAX_MICRONS_PER_PIXEL} µm per pixel."
        )


@transaction.atomic
def request_analysis(image: Image, scale: Scale | None = None) -> Analysis:
    """Queue an image: new, failed, at a corrected scale, or for a newer model. The caller wakes a worker."""
    check_scale(scale)
    current = Image.objects.select_for_update().get(pk=image.pk)
    if current.held:
        raise Refused("The image is held. An admin must release it first.")
    current.analyses.filter(status=Analysis.Status.QUEUED).update(
        status=Analysis.Status.FAILED, reason=SUPERSEDED, finished_at=timezone.now()
    )
    image.microns_per_pixel = scale.microns_per_pixel if scale else current.microns_per_pixel
    image.scale_from = scale.source if scale else current.scale_from
    image.analysis = Analysis.objects.create(image=image)
    image.save(update_fields=["analysis", "microns_per_pixel", "scale_from"])
    return image.analysis


def analyse(analysis_id: int) -> bool:
    """Run an analysis unless another worker has it or has done it. Returns whether this call ended it.

    A whole slide's takes two calls: one plans its regions, and one concludes when they are all done.
    """
    return attempt(_ready().filter(pk=analysis_id), _run, _fail)


def _ready() -> QuerySet[Analysis]:
    unfinished = Region.objects.filter(analysis=OuterRef("pk"), status=Region.Status.QUEUED)
    return Analysis.objects.filter(~Exists(unfinished), status=Analysis.Status.QUEUED)


def _fail(claim: QuerySet[Analysis]) -> bool:
    return bool(claim.update(status=Analysis.Status.FAILED, reason=KEPT_FAILING, finished_at=timezone.now()))


def _run(analysis: Analysis, claim: QuerySet[Analysis]) -> bool:
    image = analysis.image
    if image.is_slide and analysis.regions.exists():
        return regions.conclude(analysis, claim)
    if image.is_slide:
        return regions.plan(analysis, claim, given_scale(image))
    with renewing(claim):
        version = versions.live_version()
        model = versions.load(version)
        started = time.perf_counter()
        pixels = image.pixels()
        kind, company = cast(Kind | None, image.kind or None), cache(partial(shared_look, image, model))
        assessment = pipeline.assess(model, pixels, given_scale(image), kind, company)
        scale = assessment.scale
        microns_per_pixel = scale.microns_per_pixel if scale else None
        missed, described = [], []
        if microns_per_pixel and assessment.status == Analysis.Status.ASSESSED:
            missed = unmatched_reviewed_cells(cells_in(image), assessment.cells, microns_per_pixel)
            described = pipeline.describe(model, pixels, microns_per_pixel, [(c.x, c.y) for c in missed])
        seconds = time.perf_counter() - started

    used = {"microns_per_pixel": scale.microns_per_pixel, "scale_from": scale.source} if scale else {}
    with transaction.atomic():
        Image.objects.select_for_update().get(pk=image.pk)  # reviews of this image wait here
        if not claim.update(
            status=assessment.status,
            reason=assessment.reason or "",
            suggestion=assessment.suggestion or "",
            abnormal=assessment.abnormal,
            bag=assessment.bag and asdict(assessment.bag),
            kind=assessment.kind,
            model=version,
            seconds=seconds,
            finished_at=timezone.now(),
            **used,
        ):
            return False
        if used:
            Image.objects.filter(pk=image.pk).update(**used)
        pointed_at = dict(zip(missed, described, strict=True))
        record_findings(analysis, version, cells_in(image), assessment.cells, microns_per_pixel, pointed_at)
    return True


def lost_analyses(everything: bool = False, limit: int = 500) -> list[int]:
    return to_resend(_ready(), everything, limit)
