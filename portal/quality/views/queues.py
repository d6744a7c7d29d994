"""Discrepancies, overdue follow-up, and the recommendations that set its time."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotations.review.counting import count_up_to
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, GET_OR_POST, POST, READERS, STAFF, Role, allow
from portal.audit.trail import record
from portal.cases.models import Case
from portal.forms import form_page, posted
from portal.history.models import Recommendation
from portal.paging import COUNTED, page_of
from portal.quality import discrepancies as pairs
from portal.quality import follow_up, forms
from portal.quality.counting import counted_for
from portal.quality.marks import NEEDS_A_BIOPSY
from portal.quality.models import CountedCase, FollowUpNote
from portal.reports.bethesda import Result
from portal.reports.recommendations import remove_recommendation, save_recommendation
from portal.reports.templatetags.reports import result_tone
from portal.reports.withheld import closed_while_blind
from portal.rows import table

Correlation = CountedCase.Correlation
ROWS_A_PAGE = 25


@allow(GET, *READERS)
@closed_while_blind
def discrepancies(request: UserRequest) -> HttpResponse:
    explained = "explained" in request.GET
    found = pairs.discrepancies(request.user).prefetch_related("case__discrepancies__recorded_by")
    found = found.filter(correlation=Correlation.EXPLAINED if explained else Correlation.OPEN)
    page = page_of(request, found.order_by("-day" if explained else "day", "pk"), ROWS_A_PAGE)
    record(request.user, "discrepancies.listed")
    rows = [(pair, pairs.cause_of(pair)) for pair in page]
    return render(
        request, "quality/discrepancies.html", {"page_obj": page, "rows": rows, "explained": explained}
    )


@allow(GET_OR_POST, Role.PATHOLOGIST)
def discrepancy(request: UserRequest, pk: int) -> HttpResponse:
    pair = get_object_or_404(pairs.discrepancies(request.user), pk=pk)
    known, state = pairs.cause_of(pair), pairs.state_of(pair)
    initial = {"seen": state, **({"cause": known.cause, "note": known.note} if known else {})}
    form = forms.CauseForm(posted(request), initial=initial)

    def save() -> HttpResponse:
        try:
            pairs.record_cause(request.user, pair.case, **form.cleaned_data)
        finally:  # The page that says what has changed can be sent again as it stands.
            form.data = {**request.POST.dict(), "seen": state}
        if Case.objects.filter(pk=pk, state=Case.State.ATTENTION).exists():
            messages.warning(request, f"{pair.case} is back in “To sign”, to be amended or upheld.")
        else:
            messages.success(request, f"The cause for {pair.case} is recorded.")
        return redirect("discrepancies")

    record(request.user, "discrepancy.viewed", pair.case)
    words = {
        "title": f"Discrepancy in {pair.case}",
        "submit": "Record the cause",
        "back": reverse("discrepancies"),
    }
    return form_page(request, form, save, "quality/discrepancy.html", pair=pair, known=known, **words)


@allow(GET, *STAFF)
@closed_while_blind
def overdue(request: UserRequest) -> HttpResponse:
    months = follow_up.months_allowed()
    late = follow_up.overdue(request.user, months)
    high, rest = late.filter(result__in=NEEDS_A_BIOPSY), late.exclude(result__in=NEEDS_A_BIOPSY)
    others = "others" in request.GET
    page = page_of(request, (rest if others else high).order_by("day", "pk"), ROWS_A_PAGE)
    record(request.user, "follow_up.listed")
    notes = {note.case_id: note for note in FollowUpNote.objects.filter(case__in=[one.pk for one in page])}
    rows = [(one, follow_up.due_on(one, months), notes.get(one.pk)) for one in page]
    words = {"RESULTS": dict(Result.choices), "HPV": dict(Case.Hpv.choices), "result_tone": result_tone}
    shown, hidden = page.paginator.total, count_up_to(COUNTED, high if others else rest)  # type: ignore[attr-defined]
    context = {
        "page_obj": page,
        "rows": rows,
        "table": table("follow_up", rows=rows, **words),
        "others": others,
        "high_count": hidden if others else shown,
        "other_count": shown if others else hidden,
    }
    return render(request, "quality/follow_up.html", context)


@allow(GET_OR_POST, *STAFF)
def follow_up_note(request: UserRequest, pk: int) -> HttpResponse:
    counted = get_object_or_404(counted_for(request.user), pk=pk)
    case, form = counted.case, forms.FollowUpForm(posted(request))
    back = reverse("follow-up") + ("" if counted.result in NEEDS_A_BIOPSY else "?others")

    def save() -> HttpResponse:
        closed = follow_up.add_note(request.user, case, **form.cleaned_data).closes
        messages.success(request, f"{case} is off the list." if closed else f"The note on {case} is kept.")
        return redirect(back)

    record(request.user, "follow_up.viewed", case)
    context = {
        "title": f"Follow-up of {case}",
        "back": back,
        "notes": case.follow_up_notes.select_related("author"),
    }
    return form_page(request, form, save, "quality/follow_up_note.html", counted=counted, **context)


@allow(GET, *STAFF)
def recommendations(request: UserRequest) -> HttpResponse:
    rows = sorted(
        Recommendation.objects.all(),
        key=lambda row: (Result.values.index(row.result), Recommendation.Hpv.values.index(row.hpv)),
    )
    return render(request, "quality/recommendations.html", {"rows": rows})


@allow(GET_OR_POST, Role.PATHOLOGIST)
def recommendation(request: UserRequest, pk: int | None = None) -> HttpResponse:
    row = get_object_or_404(Recommendation, pk=pk) if pk is not None else None
    form = forms.RecommendationForm(posted(request), instance=row)

    def save() -> HttpResponse:
        save_recommendation(request.user, pk, **form.changes)
        return redirect("recommendations")

    title = "Edit recommendation" if row else "New recommendation"
    return form_page(request, form, save, title=title, back=reverse("recommendations"))


@allow(POST, Role.PATHOLOGIST)
def remove(request: UserRequest, pk: int) -> HttpResponse:
    if row := Recommendation.objects.filter(pk=pk).first():
        remove_recommendation(request.user, row)
    return redirect("recommendations")
