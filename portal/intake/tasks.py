"""What the uploads worker does. Each task carries an id and is safe to run twice."""

from annotations.analysing import analyse, lost_analyses
from annotations.describing import describe_added_cells, undescribed_cells
from annotations.models import Analysis, Image
from portal.cases.models import Case
from portal.cases.ranking import case_of, refresh_rank
from portal.celery import app, send


@app.task
def analyse_image(analysis_id: int) -> None:
    if analyse(analysis_id) and (case := case_of(Image.objects.get(analyses=analysis_id))):
        refresh_rank(case)


@app.task
def describe_cells(image_id: int) -> None:
    describe_added_cells(image_id)


def wake_worker(image: Image) -> None:
    if image.analysis_id:
        send(analyse_image, image.analysis_id)


def sweep(at_start: bool) -> None:
    for analysis_id in lost_analyses(everything=at_start):
        send(analyse_image, analysis_id)
    if at_start:
        for image_id in undescribed_cells().values_list("image", flat=True).distinct():
            send(describe_cells, image_id)
    # A worker can die between storing a result and storing the case's rank.
    waiting = Case.objects.filter(slide_links__slide__images__analysis__status=Analysis.Status.QUEUED)
    for case in Case.objects.filter(queued_count__gt=0).exclude(pk__in=waiting):
        refresh_rank(case)
