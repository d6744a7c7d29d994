"""Telling the quality report what has changed, so that it never has to read every case."""

from collections.abc import Iterable

from portal.reports.models import Recount, Report


def recount(patients: Iterable[int]) -> None:
    """Call it in the transaction that changes these patients' results, or before erasing them.

    All of a patient's cases are counted again, since a later result is the follow-up of an earlier one.
    """
    first = Report.objects.filter(case__patient__in=patients, version=1).order_by()
    Recount.objects.bulk_create(Recount(signed_at=at) for at in first.values_list("signed_at", flat=True))
