"""The report's page, its downloads, and the cases behind a figure."""

from collections import defaultdict
from datetime import datetime

from django.contrib import messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone

from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, POST, STAFF, Role, allow
from portal.audit.trail import record
from portal.paging import page_of
from portal.quality import tables
from portal.quality.asked_period import period_in
from portal.quality.behind import cases_behind
from portal.quality.figures import figures
from portal.quality.forms import SignForm
from portal.quality.models import SignedQualityReport
from portal.quality.pdf import render_quality
from portal.quality.period import DAY, MONTH, Period
from portal.quality.signing import check_not_blind, digest_of, sign_quality_report
from portal.quality.spreadsheet import as_csv
from portal.refusals import Refused
from portal.reports.blinding import blind_to, readable_reports
from portal.reports.models import Opinion, Step
from portal.reports.withheld import check_not_withheld, closed_while_blind
from portal.workload.log import SUPERVISORS

SIGNED_A_PAGE, CASES_A_PAGE = 12, 25


@allow(GET, *STAFF)
@closed_while_blind
def report(request: UserRequest) -> HttpResponse:
    try:
        return _page(request, period_in(request.GET))
    except Refused as refusal:
        messages.error(request, str(refusal))
        return _page(request, period_in({}), status=refusal.status)


@allow(POST, Role.PATHOLOGIST)
def sign(request: UserRequest) -> HttpResponse:
    check_not_withheld(request.user)
    period, form = period_in(request.GET), SignForm(request.POST)
    try:
        if not form.is_valid():
            raise Refused("Keep the comment under 2,000 characters.")
        signed = sign_quality_report(request.user, period, **form.cleaned_data)
    except Refused as refusal:
        messages.error(request, str(refusal))
        return _page(request, period, request.POST.get("comment", ""), refusal.status)
    messages.success(
        request, f"The quality report for {signed.period} is signed. Its PDF is at the foot of this page."
    )
    return redirect(f"{reverse('quality')}?{period.query}")


def _page(request: UserRequest, period: Period, comment: str = "", status: int = 200) -> HttpResponse:
    found, today = figures(request.user, period, tables.MOST_WAITING), timezone.localdate()
    quarter = today.replace(month=today.month - (today.month - 1) % 3, day=1)
    signed = SignedQualityReport.objects.select_related("signer")
    context = {
        "figures": found,
        "period": period,
        "presets": {
            "This year": Period.year(today.year),
            "Last year": Period.year(today.year - 1),
            "Last quarter": Period(quarter - 3 * MONTH, quarter - DAY),
            "Last month": Period.month(today - MONTH),
        },
        "headlines": tables.headlines(found),
        "waiting": tables.waiting_now(found),
        "tables": tables.tables(found),
        "form": SignForm(initial={"seen": digest_of(found), "comment": comment}),
        "page_obj": page_of(
            request, signed if request.user.has_role(*SUPERVISORS) else signed.none(), SIGNED_A_PAGE
        ),
    }
    return render(request, "quality/report.html", context, status=status)


@allow(GET, *STAFF)
@closed_while_blind
def cases(request: UserRequest) -> HttpResponse:
    period, figure = period_in(request.GET), request.GET.get("figure", "cases")
    title, found = cases_behind(request.user, period, figure)
    page = page_of(request, found, CASES_A_PAGE)
    reports = readable_reports(request.user).filter(case__in=[case.pk for case in page]).order_by("version")
    first: dict[int, datetime] = {}
    current, calls = {}, defaultdict(list)
    for one in reports.select_related("signed_by").defer("content", "fhir"):
        first.setdefault(one.case_id, one.signed_at)
        current[one.case_id] = one
    screenings = Opinion.objects.filter(case__in=[case.pk for case in page]).exclude(result="")
    screenings = screenings.exclude(blind_to(request.user, "case__"))
    if figure.startswith("screened:"):
        screenings = screenings.filter(author=int(figure.partition(":")[2])).exclude(
            step__in=(Step.AMEND, Step.UPHOLD)
        )
    else:
        screenings = screenings.filter(step__in=(Step.RELEASE, Step.REFER))
    if not request.user.has_role(*SUPERVISORS):
        screenings = screenings.filter(author=request.user)
    for opinion in screenings.select_related("author"):
        calls[opinion.case_id].append(opinion)
    rows = [
        {
            "case": case,
            "report": current.get(case.pk),
            "signed_at": first.get(case.pk),
            "days": max((first[case.pk] - case.received_at) / DAY, 0) if case.pk in first else None,
            "calls": calls[case.pk],
        }
        for case in page
    ]
    record(request.user, "cases.listed", ids=[case.pk for case in page])
    context = {"title": title, "period": period, "now": figure.startswith("waiting:"), "page_obj": page}
    return render(request, "quality/cases.html", context | {"rows": rows})


@allow(GET, *STAFF)
def spreadsheet(request: UserRequest) -> HttpResponse:
    period = period_in(request.GET)
    return _download(request, period, as_csv(figures(request.user, period)), "csv", "text/csv; charset=utf-8")


@allow(GET, *STAFF)
def pdf(request: UserRequest) -> HttpResponse:
    period = period_in(request.GET)
    return _download(request, period, render_quality(figures(request.user, period)), "pdf", "application/pdf")


@allow(GET, *SUPERVISORS)
def signed_pdf(request: UserRequest, pk: int) -> FileResponse:
    signed = get_object_or_404(SignedQualityReport, pk=pk)
    check_not_blind(request.user, signed.period)
    record(request.user, "quality_report.exported", signed)
    return FileResponse(
        signed.pdf.open("rb"), filename=f"quality-{signed.since}-to-{signed.until}-signed.pdf"
    )


def _download(request: UserRequest, period: Period, data: bytes, suffix: str, kind: str) -> HttpResponse:
    record(request.user, "quality_report.exported", period=str(period), format=suffix)
    name = f"quality-{period.since}-to-{period.until}.{suffix}"
    return HttpResponse(
        data, content_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
