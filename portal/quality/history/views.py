from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from portal.accessioning.case_list.encodings import EncodingNeeded
from portal.accessioning.case_list.values import DateOrderNeeded
from portal.accessioning.likeness import described
from portal.accessioning.patients import find_patient
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, GET_OR_POST, Role, allow
from portal.audit.trail import record
from portal.cases.patients import Patient
from portal.forms import confirmed, form_page, posted
from portal.history.models import PastResult
from portal.paging import page_of
from portal.quality.history import forms, wordings
from portal.quality.history.importing import import_history
from portal.quality.history.reading import HISTORY
from portal.refusals import Refused
from portal.reports.history import past_results
from portal.reports.past_results import grade_biopsy, move_past_result, record_histology, remove_past_result

MOST_SHOWN, ROWS_A_PAGE = 200, 25


@allow(GET_OR_POST, Role.ADMIN)
def import_page(request: UserRequest) -> HttpResponse:
    """Each step sends the file again, so that a file too large for a form's field is never stored."""
    form = forms.HistoryForm(posted(request), request.FILES or None)
    page: dict[str, Any] = {
        "title": "Import patients’ history",
        "intro": "Earlier Paps, HPV tests and biopsies. You will see a preview first.",
        "headers": HISTORY.headers.values(),
    }

    def preview_or_import() -> HttpResponse:
        given = form.cleaned_data
        page["answers"] = answers = {name: given[name] for name in ("date_order", "encoding")}
        data, confirm = given["file"].read(HISTORY.most_bytes + 1), given["confirm"]
        try:
            found = import_history(
                request.user, data, **answers, preview=not confirm, skip_problems=confirm == "others"
            )
        except (EncodingNeeded, DateOrderNeeded) as question:
            page["question"] = question
        else:
            page["outcome_of_import"] = found
            page["remarks"] = [*found.problems[:MOST_SHOWN], *found.noted[:MOST_SHOWN]]
            page["first_rows"] = [row for row in found.rows[:10] if not row.problems]
            page["wordings"] = found.wordings.most_common(MOST_SHOWN)
        return render(request, "quality/import.html", {"form": form, **page})

    return form_page(request, form, preview_or_import, "quality/import.html", **page)


@allow(GET_OR_POST, Role.ADMIN, Role.PATHOLOGIST)
def add_biopsy(request: UserRequest, pk: int) -> HttpResponse:
    patient = get_object_or_404(Patient, pk=pk)
    form, back = forms.BiopsyForm(posted(request)), _history_of(patient)

    def save() -> HttpResponse:
        record_histology(request.user, patient, **form.cleaned_data)
        messages.success(request, "The biopsy is on record.")
        return redirect(back)

    intro = f"For {patient}, ID {patient.full_identifier}."
    return form_page(request, form, save, title="Add a biopsy", intro=intro, back=back)


@allow(GET_OR_POST, Role.PATHOLOGIST)
def grade(request: UserRequest, pk: int) -> HttpResponse:
    biopsy = _readable(request, pk)
    form = forms.GradeForm(posted(request), initial={"was": biopsy.result, "result": biopsy.result})
    back = reverse("discrepancies") if "from" in request.GET else _history_of(biopsy.patient)

    def save() -> HttpResponse:
        grade_biopsy(request.user, biopsy, **form.cleaned_data)
        messages.success(request, f"The biopsy is graded as {biopsy.grade}.")
        return redirect(back)

    return form_page(
        request, form, save, "quality/past_result.html", title="Grade a biopsy", past=biopsy, back=back
    )


@allow(GET, Role.PATHOLOGIST)
def to_grade(request: UserRequest) -> HttpResponse:
    page = page_of(request, wordings.wordings(request.user), ROWS_A_PAGE)
    samples = PastResult.objects.in_bulk([group["newest"] for group in page])
    record(request.user, "biopsies.listed")
    rows = [(samples[group["newest"]], group["biopsies"]) for group in page]
    return render(request, "quality/wordings.html", {"page_obj": page, "rows": rows})


@allow(GET_OR_POST, Role.PATHOLOGIST)
def grade_wording(request: UserRequest, pk: int) -> HttpResponse:
    biopsy, back = _readable(request, pk), reverse("biopsies-to-grade")
    form = forms.WordingForm(posted(request), initial={"seen": wordings.digest_of(biopsy)})

    def save() -> HttpResponse:
        graded = wordings.grade_wording(request.user, biopsy, **form.cleaned_data)
        messages.success(request, f"Biopsies graded: {graded}.")
        return redirect(back)

    page = page_of(request, wordings.worded_like(request.user, biopsy).select_related("patient"), ROWS_A_PAGE)
    words = {"title": "Grade a wording", "submit": "Grade them all", "back": back}
    return form_page(request, form, save, "quality/wording.html", past=biopsy, page_obj=page, **words)


@allow(GET_OR_POST, Role.ADMIN, Role.PATHOLOGIST)
def remove(request: UserRequest, pk: int) -> HttpResponse:
    past = _readable(request, pk)
    form, back = forms.RemoveForm(posted(request)), _history_of(past.patient)

    def save() -> HttpResponse:
        remove_past_result(request.user, past, **form.cleaned_data)
        messages.success(request, "The result has been removed from her history.")
        return redirect(back)

    words = {
        "title": "Remove a result",
        "intro": "For one that is wrong. If it is another patient’s, a lab admin can move it.",
        "submit": "Remove",
    }
    return form_page(request, form, save, "quality/past_result.html", past=past, back=back, **words)


@allow(GET_OR_POST, Role.ADMIN)
def move(request: UserRequest, pk: int) -> HttpResponse:
    past, form = _readable(request, pk), forms.MoveForm(posted(request))

    def act() -> PastResult:
        given = form.cleaned_data
        if not (patient := find_patient(given["patient_id"], given["issuer"])):
            raise Refused("No patient has this ID from this issuer.")
        return move_past_result(request.user, past, to=patient, reason=given["reason"])

    def save() -> HttpResponse:
        moved = confirmed(request, act, lambda moved: f"{moved} would go to {described(moved.patient)}.")
        messages.success(request, "The result is now in her history.")
        return redirect(_history_of(moved.patient))

    words = {"title": "Move a result to another patient", "submit": "Move", "confirm": "Yes, move it"}
    return form_page(
        request, form, save, "quality/past_result.html", past=past, back=_history_of(past.patient), **words
    )


def _readable(request: UserRequest, pk: int) -> PastResult:
    past = get_object_or_404(PastResult, pk=pk)
    if past not in past_results(past.patient, request.user):
        raise Http404
    record(request.user, "patient.viewed", past.patient)
    return past


def _history_of(patient: Patient) -> str:
    return f"{patient.get_absolute_url()}#history"
