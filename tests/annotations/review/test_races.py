"""Two connections at once, on PostgreSQL."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import uuid4

import pytest
from django.db import connection

from annotations.errors import Refused, Stale
from annotations.learning.promotion import promote
from annotations.learning.runs import queue_run
from annotations.models import Promotion, Review, TrainingRun
from annotations.review import reviewing
from tests.factories import confirm, make_cell, make_image, make_model

pytestmark = pytest.mark.usefixtures("postgres")


def together(*calls):
    """The kind of refusal that each call met, or None."""
    start = threading.Barrier(len(calls))

    def attempt(call):
        start.wait()
        try:
            call()
        except Refused as refusal:
            return type(refusal)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return set(pool.map(attempt, calls))


def test_of_two_readers_who_label_a_cell_at_once_one_is_told():
    say = partial(reviewing.review, cells={make_cell(make_image()).pk: 0}, label="HSIL")
    assert together(*(partial(say, reader=reader, action=uuid4()) for reader in (1, 2))) == {None, Stale}
    assert Review.objects.count() == 1


def test_a_retry_that_overtakes_its_original_adds_one_cell():
    add = partial(reviewing.add_cell, image=make_image(), x=1, y=1, label="HSIL", reader=1, action=uuid4())
    assert (together(add, add), Review.objects.count()) == ({None}, 1)


def test_a_double_click_starts_one_run_and_promotes_once():
    make_model(live=True)
    confirm(make_cell(make_image()))
    assert together(*[partial(queue_run, "refit")] * 2) == {None, Refused}
    TrainingRun.objects.update(
        active=False, candidate=make_model("candidate"), comparison={"verdict": "passed"}
    )
    assert together(*[partial(promote, TrainingRun.objects.get(), reader=1)] * 2) == {None, Refused}
    assert Promotion.objects.count() == 1
