"""A whole slide's analysis: planned once, examined a region at a time by any worker, then concluded."""

import logging
import time
from dataclasses import asdict

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from annotations.analysis import versions
from annotations.analysis.findings import cells_in, record_findings, unmatched_reviewed_cells
from annotations.analysis.leases import attempt, renewing, to_resend, unleased
from annotations.analysis.parts import describe_at
from annotations.analysis.scans import scan_of
from annotations.models import Analysis, Cell, Image, Region
from diagnosis.results import Scale
from diagnosis.slides.concluding import Outcome, conclude_slide
from diagnosis.slides.regions import MARGIN_MICRONS, densest_first, examine, not_yet_found
from diagnosis.slides.scan import DamagedSlide
from diagnosis.slides.tally import Tally
from diagnosis.slides.whole import estimate_slide_scale, fault_in_scale

log = logging.getLogger(__name__)


def queued_regions() -> QuerySet[Region]:
    # No join, so that a conditional UPDATE of these rows checks them again after waiting for a lock.
    wanted = Analysis.objects.filter(status=Analysis.Status.QUEUED)
    return Region.objects.filter(status=Region.Status.QUEUED, analysis__in=wanted).order_by("id")


def plan(analysis: Analysis, claim: QuerySet[Analysis], scale: Scale | None) -> bool:
    """Fix the model and the scale for all regions. Returns whether the analysis has ended already."""
    image = analysis.image
    with renewing(claim):
        version = versions.live_version()
        with scan_of(image) as scan:
            scale = scale or estimate_slide_scale(versions.load(version), scan)
            fault = fault_in_scale(scan.whole, scale.microns_per_pixel)
            boxes = [] if fault else densest_first(scan, scale.microns_per_pixel)
    used = {"microns_per_pixel": scale.microns_per_pixel, "scale_from": scale.source}
    with transaction.atomic():
        Image.objects.select_for_update().get(pk=image.pk)
        if not claim.update(model=version, kind=Image.Kind.SLIDE, **used):
            return False
        Image.objects.filter(pk=image.pk).update(**used)
        if fault:
            return _end(analysis, claim, Outcome("not_assessable", fault), seconds=0)
        claim.update(leased_until=None, attempts=0)  # concluding it has attempts of its own
        # Workers take them in the order of their ids.
        Region.objects.bulk_create((Region(analysis=analysis, **box._asdict()) for box in boxes), 500)
    return False


def analyse_region(region_id: int) -> bool:
    """Examine a region unless another worker has it or has done it. Returns whether this call ended it."""
    return attempt(queued_regions().filter(pk=region_id), _examine, _fail)


def _fail(claim: QuerySet[Region]) -> bool:
    return bool(claim.update(status=Region.Status.FAILED))


def _examine(region: Region, claim: QuerySet[Region]) -> bool:
    analysis, box = region.analysis, region.box
    image, version, scale = analysis.image, analysis.model, analysis.microns_per_pixel
    assert version and scale
    near = cells_in(image, box.grown(round(MARGIN_MICRONS / scale)))
    found_by_neighbours = near.filter(prediction__analysis=analysis)
    earlier = near.exclude(prediction__analysis=analysis)
    with renewing(claim):
        model, started = versions.load(version), time.perf_counter()
        try:
            with scan_of(image) as scan:
                examined = examine(model, scan, box, scale)
            missed = unmatched_reviewed_cells(earlier, examined.cells, scale)
            missed = [cell for cell in missed if box.holds(cell.x, cell.y)]
            described = dict(zip(missed, describe_at(model, image, scale, missed), strict=True))
        except DamagedSlide:
            log.warning("Region %d of image %d is damaged.", region.pk, image.pk)
            return _fail(claim)
    with transaction.atomic():
        Image.objects.select_for_update().get(pk=image.pk)  # neighbours and reviews wait here
        cells = not_yet_found(examined.cells, list(found_by_neighbours.values_list("x", "y")), scale)
        tally = vars(Tally.of(examined, cells, model.rule))
        if not claim.update(status=Region.Status.DONE, seconds=time.perf_counter() - started, **tally):
            return False
        record_findings(analysis, version, earlier, cells, scale, described, box)
    return True


def conclude(analysis: Analysis, claim: QuerySet[Analysis]) -> bool:
    assert analysis.model
    with renewing(claim):
        regions = list(analysis.regions.all())
        tallies = [region.tally(with_votes=True) for region in regions]
        outcome = conclude_slide(tallies, versions.load(analysis.model).rule)
    with transaction.atomic():
        Image.objects.select_for_update().get(pk=analysis.image_id)
        return _end(analysis, claim, outcome, sum(region.seconds for region in regions))


def _end(analysis: Analysis, claim: QuerySet[Analysis], outcome: Outcome, seconds: float) -> bool:
    if not claim.update(
        status=outcome.status,
        reason=outcome.reason or "",
        suggestion=outcome.suggestion or "",
        abnormal=outcome.abnormal,
        bag=outcome.bag and asdict(outcome.bag),
        seconds=seconds,
        finished_at=timezone.now(),
    ):
        return False
    Region.objects.filter(analysis__image=analysis.image).update(votes=[])
    if outcome.status == Analysis.Status.NOT_ASSESSABLE:
        analysis.image.cells.filter(state=Cell.State.UNREVIEWED).update(retired=True)
    return True


def lost_regions(everything: bool = False, limit: int = 500) -> list[int]:
    # They are sent in order, so those behind one that is being examined are only waiting their turn.
    busy = not everything and queued_regions().exclude(unleased()).aggregate(last=Max("pk"))["last"]
    return to_resend(queued_regions().filter(pk__lt=busy) if busy else queued_regions(), everything, limit)
