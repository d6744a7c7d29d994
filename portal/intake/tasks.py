"""What the uploads and slides workers do. Each task carries an id and is safe to run twice."""

from django.db import transaction

from annotations.analysis.analysing import analyse, lost_analyses, request_analysis
from annotations.analysis.company import left_behind
from annotations.analysis.describing import describe_added_cells, describe_cleared_cell, undescribed_cells
from annotations.analysis.regions import analyse_region, lost_regions, queued_regions
from annotations.analysis.scans import is_at_hand
from annotations.models import Analysis, Cell, Image, Region
from portal.accessioning.ranking import note_change, refresh_rank
from portal.cases.models import Case, case_of, lock
from portal.celery import app, send


@app.task
def analyse_image(analysis_id: int) -> None:
    if analyse(analysis_id) and (case := case_of(image := Image.objects.get(analyses=analysis_id))):
        _share_scale(image, case)
        refresh_rank(case)


@app.task
def analyse_archive_image(analysis_id: int) -> None:
    """On the queue for slides, so that today's uploads never wait for an archive."""
    analyse_image(analysis_id)


def _share_scale(image: Image, case: Case) -> None:
    if not left_behind(image):
        return
    with transaction.atomic():
        case = lock(case)
        if case.state in (Case.State.OPEN, Case.State.ARCHIVE):
            for other in left_behind(image):
                request_analysis(other)
                wake_worker(other)
            note_change(case)


@app.task
def analyse_slide(analysis_id: int) -> None:
    """Plan a whole slide and share its regions out, or conclude it if they are done."""
    planned = Region.objects.filter(analysis=analysis_id).exists()
    analyse_image(analysis_id)
    for region_id in (
        [] if planned else queued_regions().filter(analysis=analysis_id).values_list("pk", flat=True)
    ):
        send(analyse_slide_region, region_id)


@app.task
def analyse_slide_region(region_id: int) -> None:
    if analyse_region(region_id):
        analyse_image(Analysis.objects.get(regions=region_id).pk)  # which does nothing until the last one


@app.task
def describe_cells(image_id: int) -> None:
    if not is_at_hand(Image.objects.get(pk=image_id)):  # Fetching it would hold up the small uploads.
        send(describe_slide_cells, image_id)
    else:
        describe_added_cells(image_id)


@app.task
def describe_slide_cells(image_id: int) -> None:
    describe_added_cells(image_id)


@app.task
def measure_cell(cell_id: int) -> None:
    """A reader is waiting, so it joins the queue of slides only if it must."""
    if all(map(is_at_hand, Image.objects.filter(cells=cell_id))):
        measure_slide_cell(cell_id)
    else:
        send(measure_slide_cell, cell_id)


@app.task
def measure_slide_cell(cell_id: int) -> None:
    for cell in Cell.objects.filter(pk=cell_id):
        describe_cleared_cell(cell)
        if case := case_of(cell.image):
            refresh_rank(case)


def wake_worker(image: Image) -> None:
    if image.analysis_id:
        _send([image.analysis_id])


def _send(analysis_ids: list[int]) -> None:
    images = Image.objects.filter(analysis__in=analysis_ids).order_by("analysis")
    for analysis_id, kind, state in images.values_list("analysis", "kind", "slide__case_link__case__state"):
        for_picture = analyse_archive_image if state == Case.State.ARCHIVE else analyse_image
        send(analyse_slide if kind == Image.Kind.SLIDE else for_picture, analysis_id)


def sweep(at_start: bool) -> None:
    _send(lost_analyses(everything=at_start))
    for region_id in lost_regions(everything=at_start):
        send(analyse_slide_region, region_id)
    if at_start:
        for image_id in undescribed_cells().values_list("image", flat=True).distinct():
            send(describe_cells, image_id)
    # A worker can die between storing a result and storing the case's rank.
    waiting = Case.objects.filter(slide_links__slide__images__analysis__status=Analysis.Status.QUEUED)
    for case in Case.objects.filter(queued_count__gt=0).exclude(pk__in=waiting):
        refresh_rank(case)
