from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from rest_framework import serializers

from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, STAFF, allow
from portal.audit.trail import record
from portal.dashboard import charts
from portal.dashboard.figures import Figures, figures, years
from portal.dashboard.spreadsheet import as_csv
from portal.refusals import Refused


class YearSerializer(serializers.Serializer[None]):
    year = serializers.IntegerField(
        min_value=2000, max_value=2999, required=False, help_text="Default: this one."
    )


def figures_for(request: UserRequest) -> Figures:
    given = YearSerializer(data=request.GET)
    if not given.is_valid():
        raise Refused("Give the year as four digits, from 2000 on.", code="invalid")
    return figures(request.user, given.validated_data.get("year", timezone.localdate().year))


@allow(GET, *STAFF)
def dashboard(request: UserRequest) -> HttpResponse:
    found = figures_for(request)
    context = {
        "figures": found,
        "years": sorted({*years(), found.year}, reverse=True),
        "by_state": charts.bars(found.backlog_by_state),
        "by_age": charts.bars(found.backlog_by_age),
        "by_result": charts.bars(found.results),
        "by_month": charts.columns(found.turnaround_by_month),
    }
    return render(request, "dashboard/dashboard.html", context)


@allow(GET, *STAFF)
def dashboard_csv(request: UserRequest) -> HttpResponse:
    found = figures_for(request)
    record(request.user, "dashboard.exported", year=found.year)
    attachment = {"Content-Disposition": f'attachment; filename="figures-{found.year}.csv"'}
    return HttpResponse(as_csv(found), content_type="text/csv; charset=utf-8", headers=attachment)
