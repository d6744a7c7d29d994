"""Everyone's workload today, one reader's log, and their limits."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone

from portal.accounts.models import User, UserRequest
from portal.accounts.roles import GET, GET_OR_POST, STAFF, allow
from portal.forms import form_page, posted
from portal.paging import page_of
from portal.quality.asked_period import period_in
from portal.quality.forms import LimitsForm, WorkDayForm
from portal.quality.period import Period
from portal.workload.limits import set_limits
from portal.workload.log import SUPERVISORS, check_may_see, correct_log, slides_in_24_hours
from portal.workload.models import AT_THE_LIMIT, TOO_FAST, Limits, WorkDay

LINES = WorkDay.objects.annotate(too_fast=TOO_FAST, at_the_limit=AT_THE_LIMIT)


@allow(GET, *STAFF)
def workload(request: UserRequest) -> HttpResponse:
    if not request.user.has_role(*SUPERVISORS):
        return redirect("work-log", request.user.pk)
    today = {line.reader_id: line for line in LINES.filter(day=timezone.localdate())}
    rows = [(Limits.of(one), today.get(one.pk), slides_in_24_hours(one)) for one in User.objects.readers()]
    return render(request, "quality/workload.html", {"rows": rows})


@allow(GET_OR_POST, *STAFF)
def log(request: UserRequest, pk: int) -> HttpResponse:
    reader = get_object_or_404(User, pk=pk)
    check_may_see(request.user, reader)
    form = WorkDayForm(posted(request), initial={"day": timezone.localdate()})

    def correct() -> HttpResponse:
        given = {name: value for name, value in form.cleaned_data.items() if value is not None}
        line = correct_log(request.user, reader, **given)
        messages.success(request, f"{line} is saved.")
        return redirect(request.get_full_path())

    period = period_in(request.GET) if "since" in request.GET else None
    lines = LINES.filter(reader=reader)
    page = page_of(request, lines.filter(day__range=period.days) if period else lines, 31)
    context = {
        "reader": reader,
        "limits": Limits.of(reader),
        "in_24_hours": slides_in_24_hours(reader),
        "period": period,
        "page_obj": page,
        "rows": [(line, Period(line.day, line.day)) for line in page],
    }
    return form_page(request, form, correct, "quality/log.html", **context)


@allow(GET_OR_POST, *SUPERVISORS)
def limits(request: UserRequest, pk: int) -> HttpResponse:
    reader = get_object_or_404(User.objects.readers(), pk=pk)
    form = LimitsForm(posted(request), instance=Limits.of(reader))

    def save() -> HttpResponse:
        saved = set_limits(request.user, reader, **form.changes)
        messages.success(
            request, f"The limits of {reader} are saved. Review them by {saved.review_by:%d %b %Y}."
        )
        return redirect("workload")

    intro = "Saving counts as the six-monthly review, even if nothing changes."
    return form_page(request, form, save, title=f"Limits of {reader}", intro=intro, back=reverse("workload"))
