from datetime import datetime, time, timedelta

import pytest
from django.utils import timezone

from portal.reports.models import LookBack, Opinion, Recount, Report
from tests.portal.reports.conftest import no_pdf  # noqa: F401


@pytest.fixture
def backdate(db):
    """Move all that has been done to a case to noon on an earlier day."""

    def move(case, day, days_in_the_lab=1):
        noon = timezone.make_aware(datetime.combine(day, time(12)))
        Recount.objects.bulk_create(Recount(signed_at=at) for at in (noon, timezone.now()))
        case.received_at = noon - timedelta(days=days_in_the_lab)
        case.save(update_fields=["received_at"])
        Opinion.objects.filter(case=case).update(at=noon)
        Report.objects.filter(case=case).update(signed_at=noon)
        LookBack.objects.filter(case=case).update(opened_at=noon)
        return case

    return move
