"""What the uploads and slides workers do. Each task carries an id and is safe to run twice."""

from annotations.analysis.analysing import analyse, lost_analyses
from annotations.analysis.describing import describe_added_cells, undescribed_cells
from annotations.analysis.regions import analyse_region, lost_regions, queued_regions
from annotations.models import Analysis, Image, Region
from portal.accessioning.ranking import refresh_rank
from portal.cases.models import Case, case_of
from portal.celery import app, send


@app.task
def analyse_image(analysis_id: int) -> None:
    if analyse(analysis_id) and (case := case_of(Image.objects.get(analyses=analysis_id))):
        refresh_rank(case)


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
    if Image.objects.get(pk=image_id).is_slide:  # Fetching its file would hold up the small uploads.
        send(describe_slide_cells, image_id)
    else:
        describe_added_cells(image_id)


@app.task
def describe_slide_cells(image_id: int) -> None:
    describe_added_cells(image_id)


def wake_worker(image: Image) -> None:
    if image.analysis_id:
        send(analyse_slide if image.is_slide else analyse_image, image.analysis_id)


def sweep(at_start: bool) -> None:
    lost = lost_analyses(everything=at_start)
    slides = Analysis.objects.filter(status=Analysis.Status.QUEUED, image__kind=Image.Kind.SLIDE)
    of_slides = set(slides.values_list("pk", flat=True))
    for analysis_id in lost:
        send(analyse_slide if analysis_id in of_slides else analyse_image, analysis_id)
    for region_id in lost_regions(everything=at_start):
        send(analyse_slide_region, region_id)
    if at_start:
        for image_id in undescribed_cells().values_list("image", flat=True).distinct():
            send(describe_cells, image_id)
    # A worker can die between storing a result and storing the case's rank.
    waiting = Case.objects.filter(slide_links__slide__images__analysis__status=Analysis.Status.QUEUED)
    for case in Case.objects.filter(queued_count__gt=0).exclude(pk__in=waiting):
        refresh_rank(case)
