"""What the training worker does. It has a queue of its own, so diagnosis goes on meanwhile."""

from functools import partial

from django.conf import settings

from annotations.learning.runs import execute_run, lost_runs
from portal.celery import app, send
from portal.learning.overview import claim_recount, count_again
from portal.learning.public_sets import public_specimens


@app.task
def train(run_id: int) -> None:
    execute_run(run_id, public=partial(public_specimens, settings.PUBLIC_SETS))


@app.task
def count_overview() -> None:
    count_again()


def sweep(at_start: bool) -> None:
    if claim_recount():
        send(count_overview)
    for run_id in lost_runs(everything=at_start):
        send(train, run_id)
