"""The order in which a LIS receives reports.

Ids or times would not do: a report that takes its id first may commit last, when a LIS has read past it.
"""

from portal.reports.blinding import blind_case_ids, readable_reports
from portal.reports.models import FeedCounter, Report


def next_place() -> int:
    """The counter stays locked until the caller commits, so places become visible in order."""
    counter, _ = FeedCounter.objects.select_for_update().get_or_create(pk=1)
    counter.last += 1
    counter.save()
    return counter.last


def reports_after(actor: object, place: int, limit: int) -> list[Report]:
    """The feed stops short of a case that the actor is blind to, and so never passes it."""
    reports = readable_reports(actor).filter(sequence__gt=place)
    hidden = Report.objects.filter(sequence__gt=place, case__in=blind_case_ids(actor))
    if first_hidden := hidden.order_by("sequence").values_list("sequence", flat=True).first():
        reports = reports.filter(sequence__lt=first_hidden)
    return list(reports.defer("fhir").order_by("sequence")[:limit])
