from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotations.analysis.versions import live_is_validated
from diagnosis.imaging.reading import MAX_BYTES
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from diagnosis.slides.files import MAX_SLIDE_BYTES
from portal.accessioning.refused_files import count_left_out
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, POST, READERS, STAFF, allow
from portal.audit.trail import record
from portal.bench.sittings import leave
from portal.bench.views import wants_barcode
from portal.cases.models import Case
from portal.demo.cases import load_demo
from portal.paging import COUNTED, page_of
from portal.reports.models import Report
from portal.reports.signout import Outcome
from portal.reports.templatetags.reports import result_tone, signed_result
from portal.review.labels import confirmed, labels_on_offer, priority, suggested
from portal.review.presence import others_in
from portal.rows import table
from portal.worklist.assigning import AssignForm
from portal.worklist.filters import OF_OPEN_CASES, OF_REPORTS, WorklistFilter
from portal.worklist.listing import LATEST_SIGNED, Listing
from portal.worklist.next_case import next_case
from portal.worklist.queues import queues_of
from portal.workload.log import warning_for

CASES_A_PAGE = 25
IN_ROWS = {tag.__name__: tag for tag in (confirmed, priority, result_tone, signed_result, suggested)} | {
    "HPV": dict(Case.Hpv.choices),
    "STATES": dict(Case.State.choices),
}


@allow(GET, *STAFF)
def worklist(request: UserRequest) -> HttpResponse:
    queues = queues_of(request.user)
    queue = next((queue for queue in queues if queue.key == request.GET.get("queue")), queues[0])
    by_result = queue.key == "signed"
    found = _filter(request, without=OF_OPEN_CASES if by_result else OF_REPORTS)
    if not (validated := live_is_validated()):
        found.offer_priorities()
    cases = found.worklist(LATEST_SIGNED if by_result else "")
    # The tabs count what the search finds, so that a case in another queue is not overlooked.
    counts = (_filter(request, without=OF_REPORTS).worklist() if by_result else cases).totals(queues, COUNTED)
    page = page_of(request, Listing(cases, queue, None if by_result else counts[queue.key]), CASES_A_PAGE)
    at_work = [] if by_result else page  # The table of signed cases shows neither.
    present, left_out = others_in(request.user, at_work), count_left_out(at_work)
    signed = [
        case.pk for case in page if not case.blind and case.state in (Case.State.SIGNED, Case.State.ATTENTION)
    ]
    reports = Report.objects.current().filter(case__in=signed).defer("fhir", "findings")
    results = {report.case_id: report for report in reports}
    rows = [(case, present[case.pk], left_out.get(case.pk), results.get(case.pk)) for case in page]
    is_work = not (by_result or queue.shelf)
    ticked = is_work and request.user.is_admin
    link = "review" if is_work and request.user.is_reader else "case"
    context = {
        "queue": queue,
        "tabs": [(each, counts[each.key]) for each in queues],
        "form": found.form,
        "fields": [f for f in found.form if f.name not in (OF_OPEN_CASES if by_result else OF_REPORTS)],
        "assign": AssignForm(auto_id="assign-%s") if ticked else None,
        "elsewhere": counts["all"],
        "page_obj": page,
        "rows": rows,
        "table": table(
            "signed" if by_result else "cases",
            rows=rows,
            link=link,
            ticked=ticked,
            validated=validated,
            **IN_ROWS,
        ),
        "analysing": any(case.queued_count for case in page),
        "no_cases": not (queue.shelf or Case.objects.exclude(state=Case.State.ARCHIVE).exists()),
    }
    return render(request, "worklist/worklist.html", context)


def _filter(request: UserRequest, without: tuple[str, ...]) -> WorklistFilter:
    """A tab ignores the filters that it does not show."""
    given = {name: value for name, value in request.GET.items() if name not in without}
    return WorklistFilter(given, Case.objects.visible_to(request.user), request=request)


@allow(GET, *READERS)
def open_next(request: UserRequest) -> HttpResponse:
    if case := next_case(request.user):
        return redirect("review", case.pk)
    messages.success(request, "No case is waiting for you.")
    return redirect("worklist")


@allow(POST, *STAFF)
def demo(request: UserRequest) -> HttpResponse:
    cases = load_demo(request.user)
    messages.success(request, f"{len(cases)} demo cases are loaded. Their images are drawn, not real.")
    return redirect("worklist")


@allow(GET, *STAFF)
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
    return render(
        request,
        "worklist/upload.html",
        {"case": case, "labels": labels_on_offer(), "validated": live_is_validated(), **limits},
    )


@allow(GET, *READERS)
def after_signout(request: UserRequest, pk: int) -> HttpResponse:
    """Say what became of the case just finished, and go on as the reader prefers."""
    case = get_object_or_404(Case.objects.visible_to(request.user), pk=pk)
    opinion = case.opinions.last()
    if opinion and opinion.author == request.user:
        messages.success(
            request, Outcome(case, opinion, case.reports.filter(signed_at=opinion.at).first()).message
        )
        if case.screenings.filter(reader=request.user).exists() and (warning := warning_for(request.user)):
            messages.warning(request, warning)
    leave(request.user, case=case)
    if wants_barcode(request.user, at_bench="bench" in request.GET):
        return redirect("bench")
    following = next_case(request.user, after=case)
    return redirect("review", following.pk) if following else redirect("worklist")
