from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from diagnosis.reading import MAX_BYTES
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from diagnosis.slides.files import MAX_SLIDE_BYTES
from portal.accounts.requests import UserRequest
from portal.accounts.roles import READERS, STAFF, allow
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.refused_files import count_left_out
from portal.demo.cases import load_demo
from portal.paging import COUNTED, page_of
from portal.review.labels import labels_on_offer
from portal.review.presence import others_in
from portal.worklist.filters import WorklistFilter
from portal.worklist.listing import Listing
from portal.worklist.next_case import next_case
from portal.worklist.queues import queues_of

CASES_A_PAGE = 25


@require_safe
@allow(*STAFF)
def worklist(request: UserRequest) -> HttpResponse:
    queues = queues_of(request.user)
    queue = next((queue for queue in queues if queue.key == request.GET.get("queue")), queues[0])
    found = WorklistFilter(request.GET, Case.objects.visible_to(request.user), request=request)
    cases = found.worklist()
    # The tabs count what the search finds, so that a case in another queue is not overlooked.
    counts = cases.totals(queues, COUNTED)
    page = page_of(request, Listing(cases, queue, counts[queue.key]), CASES_A_PAGE)
    present = others_in(request.user, page)
    left_out = count_left_out(page)
    context = {
        "queue": queue,
        "tabs": [(each, counts[each.key]) for each in queues],
        "form": found.form,
        "elsewhere": counts["all"],
        "page_obj": page,
        "rows": [(case, present[case.pk], left_out[case.pk]) for case in page],
        "analysing": any(case.queued_count for case in page),
        "no_cases": not Case.objects.exists(),
    }
    return render(request, "worklist/worklist.html", context)


@require_safe
@allow(*READERS)
def open_next(request: UserRequest) -> HttpResponse:
    if case := next_case(request.user):
        return redirect("review", case.pk)
    messages.success(request, "No case is waiting for you.")
    return redirect("worklist")


@require_POST
@allow(*STAFF)
def demo(request: UserRequest) -> HttpResponse:
    cases = load_demo(request.user)
    messages.success(request, f"{len(cases)} demo cases are loaded. Their images are drawn, not real.")
    return redirect("worklist")


@require_safe
@allow(*STAFF)
def upload(request: UserRequest, pk: int | None = None) -> HttpResponse:
    case = None if pk is None else get_object_or_404(Case.objects.visible_to(request.user), pk=pk)
    if case:
        record(request.user, "case.viewed", case)
    limits = {
        "max_bytes": MAX_BYTES,
        "max_slide_bytes": MAX_SLIDE_BYTES,
        "least_scale": MIN_MICRONS_PER_PIXEL,
        "most_scale": MAX_MICRONS_PER_PIXEL,
    }
    return render(request, "worklist/upload.html", {"case": case, "labels": labels_on_offer(), **limits})
