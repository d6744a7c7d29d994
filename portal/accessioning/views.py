"""The pages for patients and cases. Readers may look; admins may change."""

import base64

from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from portal.accessioning import forms, orders
from portal.accessioning.cancelling import cancel_case, reinstate_case
from portal.accessioning.case_list.columns import HEADERS
from portal.accessioning.case_list.encodings import EncodingNeeded
from portal.accessioning.case_list.importing import import_case_list
from portal.accessioning.case_list.values import DateOrderNeeded
from portal.accessioning.likeness import described
from portal.accessioning.moving import move_case
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, GET_OR_POST, POST, STAFF, Role, allow
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.forms import confirmed, form_page, posted
from portal.paging import page_of
from portal.reports.blinding import readable_reports


@allow(GET, *STAFF)
def case(request: UserRequest, pk: int) -> HttpResponse:
    case = get_object_or_404(Case.objects.select_related("patient", "assignee"), pk=pk)
    record(request.user, "case.viewed", case)
    images = case.images().select_related("analysis", "slide__case_link")
    context = {
        "case": case,
        "report": readable_reports(request.user).filter(case=case).defer("fhir").first(),
        "page_obj": page_of(request, images),
        "twins": Case.objects.filter(accession_key=case.accession_key).exclude(pk=case.pk),
    }
    return render(request, "accessioning/case.html", context)


@allow(GET_OR_POST, Role.ADMIN)
def new_case(request: UserRequest) -> HttpResponse:
    known = request.GET.get("patient", "")
    patient = Patient.objects.filter(pk=known).first() if known.isdecimal() else None
    initial = patient and {"patient_id": patient.identifier, **model_to_dict(patient)}
    form = forms.OrderForm(posted(request), initial=initial)

    def order() -> HttpResponse:
        return redirect(orders.place_order(request.user, **form.cleaned_data).case)

    return form_page(
        request, form, order, "accessioning/case_form.html", title="New case", back=reverse("worklist")
    )


@allow(GET_OR_POST, Role.ADMIN)
def edit_case(request: UserRequest, pk: int) -> HttpResponse:
    case = get_object_or_404(Case, pk=pk)
    context = {"title": f"Edit case {case}", "intro": str(case.patient), "back": case.get_absolute_url()}
    form = forms.CaseForm(posted(request), instance=case)

    def save() -> HttpResponse:
        return redirect(orders.change_case(request.user, case, **form.changes))

    return form_page(request, form, save, "accessioning/case_form.html", **context)


@allow(POST, *STAFF)
def confirm_patient(request: UserRequest, pk: int) -> HttpResponse:
    case = orders.confirm_patient(request.user, get_object_or_404(Case, pk=pk))
    messages.success(request, "The patient has been confirmed.")
    return redirect(case)


@allow(GET_OR_POST, Role.ADMIN)
def cancel(request: UserRequest, pk: int) -> HttpResponse:
    case = get_object_or_404(Case, pk=pk)
    form = forms.CancelForm(posted(request))
    return form_page(
        request,
        form,
        lambda: redirect(cancel_case(request.user, case, **form.cleaned_data)),
        title=f"Cancel the order for {case}",
        intro=f"The case of {case.patient} leaves the worklist. Nothing is deleted, and you can undo this.",
        submit="Cancel the order",
        back=case.get_absolute_url(),
        back_text="Keep it",
    )


@allow(POST, Role.ADMIN)
def reinstate(request: UserRequest, pk: int) -> HttpResponse:
    case = reinstate_case(request.user, get_object_or_404(Case, pk=pk))
    messages.success(request, f"Case {case} is no longer cancelled.")
    return redirect(case)


@allow(GET_OR_POST, Role.ADMIN)
def move(request: UserRequest, pk: int) -> HttpResponse:
    case = get_object_or_404(Case, pk=pk)
    form = forms.MoveCaseForm(posted(request), initial={"issuer": case.patient.issuer})

    def refile() -> HttpResponse:
        moved = confirmed(
            request,
            lambda: move_case(request.user, case, **form.cleaned_data),
            lambda moved: f"Case {moved} will be filed under {described(moved.patient)}.",
        )
        messages.success(request, f"The case is now filed under {moved.patient}.")
        return redirect(moved)

    intro = (
        f"It is filed under {case.patient}, ID {case.patient.full_identifier}. Say whose it really is. "
        "If it has been signed, it returns to a pathologist for an amendment."
    )
    words = {"title": f"Move case {case}", "submit": "Show the patient", "confirm": "Move the case"}
    return form_page(request, form, refile, intro=intro, back=case.get_absolute_url(), **words)


@allow(GET_OR_POST, Role.ADMIN)
def import_cases(request: UserRequest) -> HttpResponse:
    form = forms.CaseListForm(posted(request), request.FILES or None)

    def preview_or_import() -> HttpResponse:
        data, answers = form.bytes(), {name: form.cleaned_data[name] for name in ("date_order", "encoding")}
        context = {"content": base64.b64encode(data).decode(), **answers}
        try:
            result = import_case_list(request.user, data, **answers, preview=not form.cleaned_data["confirm"])
        except EncodingNeeded as question:
            return render(request, "accessioning/import_encoding.html", {**context, "question": question})
        except DateOrderNeeded as question:
            return render(request, "accessioning/import_dates.html", {**context, "question": question})
        if not result.imported:
            return render(request, "accessioning/import_preview.html", {**context, "result": result})
        messages.success(
            request, "Imported: {new} new, {updated} updated, {unchanged} unchanged.".format(**result.counts)
        )
        return redirect("worklist")

    return form_page(
        request,
        form,
        preview_or_import,
        "accessioning/import.html",
        title="Import a case list",
        intro="You will see a preview first. Nothing is imported unless every row is right.",
        submit="Preview",
        back=reverse("worklist"),
        headers=HEADERS.values(),
    )
