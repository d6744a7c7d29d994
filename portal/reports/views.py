from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import F
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotations.models import Cell
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, POST, READERS, STAFF, Role, allow
from portal.audit.trail import record
from portal.cases.models import Case
from portal.paging import page_of
from portal.refusals import Refused
from portal.reports.api.serializers import LookBackSerializer
from portal.reports.blinding import is_blind, readable_reports
from portal.reports.lookback import close_look_back, look_backs_for, readable_look_backs
from portal.reports.models import LookBack
from portal.reports.sheet import DISCLAIMER
from portal.reports.withheld import closed_while_blind
from portal.reports.wording import showable_cells


@allow(GET, *STAFF)
def case_report(request: UserRequest, pk: int) -> HttpResponse:
    case = get_object_or_404(Case.objects.visible_to(request.user), pk=pk)
    if is_blind(request.user, case):
        raise PermissionDenied("You are reading this case blind. Its report opens once you have submitted.")
    versions = {str(report.version): report for report in readable_reports(request.user).filter(case=case)}
    report = versions.get(request.GET.get("version") or str(len(versions)))
    if report is None:
        raise Http404
    record(request.user, "report.viewed", report)
    key_cells = showable_cells(case).in_bulk(report.found.key_cells)
    context = {
        "case": case,
        "report": report,
        "content": report.content,
        "versions": list(versions.values()),
        "key_cells": [cell for cell in report.content["key_cells"] if cell["id"] in key_cells],
        "disclaimer": DISCLAIMER,
    }
    return render(request, "reports/report.html", context)


@allow(GET, *STAFF)
def key_cell(request: UserRequest, pk: int) -> HttpResponse:
    """A draft and a report know a cell only by its id."""
    cell = get_object_or_404(Cell, pk=pk)
    return redirect("cell-tile", cell.image_id, cell.x, cell.y)


@allow(GET, *READERS)
@closed_while_blind
def look_backs(request: UserRequest) -> HttpResponse:
    rows = look_backs_for(request.user).order_by(F("closed_at").desc(nulls_first=True), "id")
    # Only the ids are sorted, so that the details are read for one page alone.
    page = page_of(request, rows.values_list("pk", flat=True), 25)
    page.object_list = rows.filter(pk__in=list(page))
    record(request.user, "look_backs.listed")
    return render(
        request, "reports/look_backs.html", {"page_obj": page, "outcomes": LookBack.Outcome.choices}
    )


@allow(POST, Role.PATHOLOGIST)
def record_look_back(request: UserRequest, pk: int) -> HttpResponse:
    look_back = get_object_or_404(readable_look_backs(request.user), pk=pk)
    given = LookBackSerializer(data=request.POST)
    try:
        if not given.is_valid():
            raise Refused("Choose an outcome, and keep the note under 2,000 characters.")
        look_back = close_look_back(request.user, look_back, **given.validated_data)
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect("look-backs")
    earlier = look_back.earlier
    if look_back.outcome != LookBack.Outcome.ABNORMAL:
        messages.success(request, "The look-back is recorded.")
    elif earlier is None or earlier.is_archive:
        messages.warning(request, f"{look_back.negative} was not reported here. Amend it where it was.")
    elif earlier.state == Case.State.ATTENTION:
        messages.warning(request, f"{earlier} is back in “To sign”, to be amended or upheld.")
    else:
        result = earlier.reports.latest("version").summary
        messages.success(request, f"The look-back is recorded. {earlier} is already reported as {result}.")
    return redirect("look-backs")
