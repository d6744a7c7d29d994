from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from annotations.models import Review
from annotations.review import reviewing
from annotations.review.agreement import agreement_by_device, agreement_by_week
from tests.factories import confirm, make_cell, make_image

pytestmark = pytest.mark.django_db


def test_agreement_counts_each_confirmed_cell_once_by_week_and_by_device():
    bench, phone = make_image(device="Bench"), make_image(device="Phone")
    confirm(confirm(make_cell(bench, "HSIL"), reader=1), reader=2)
    confirm(make_cell(bench, "LSIL"), "HSIL")
    Review.objects.update(created_at=timezone.now() - timedelta(weeks=2))
    confirm(confirm(make_cell(phone, "NILM")), "LSIL", suggestion_visible=False)
    confirm(make_cell(phone, "NILM"), "unsure")
    confirm(make_cell(phone, "HSIL"), "not-a-cell")
    reviewing.add_cell(image=phone, x=1, y=1, label="HSIL", reader=1, action=uuid4())

    figures = ("cells", "agreed", "same_class", "missed", "blind")
    by_device = {row["device"]: [row[name] for name in figures] for row in agreement_by_device()}
    assert by_device == {"Bench": [2, 2, 1, 0, 0], "Phone": [1, 0, 0, 1, 1]}
    earlier, later = agreement_by_week()
    assert (earlier["agreed"], later["agreed"], later["week"] - earlier["week"]) == (2, 0, timedelta(weeks=2))
