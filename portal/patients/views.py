"""Readers may look at patients; admins may change and merge them."""

from django.contrib import messages
from django.db.models import Count, Max
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from portal.accessioning import merging
from portal.accessioning.likeness import described, possible_duplicates
from portal.accessioning.patients import save_patient
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, GET_OR_POST, POST, STAFF, Role, allow
from portal.audit.trail import record
from portal.cases.patients import Alias, Patient
from portal.forms import form_page, posted
from portal.paging import page_of
from portal.patients.forms import MergeForm, PatientForm, UndoMergeForm
from portal.refusals import Conflict
from portal.reports.history import past_results, results_of

MOST_TO_CHOOSE_FROM = 20


def _present(pk: int) -> Patient:
    if (patient := merging.present_record(pk)) is None:
        raise Http404
    return patient


@allow(GET, *STAFF)
def patients(request: UserRequest) -> HttpResponse:
    search = request.GET.get("search", "")
    page = page_of(request, Patient.objects.matching(search))
    rows = Patient.objects.filter(pk__in=[patient.pk for patient in page]).order_by("-id")
    rows = rows.annotate(case_count=Count("cases"), latest=Max("cases__received_at"))
    record(request.user, "patients.listed")
    duplicates = request.user.is_admin and not search and possible_duplicates().exists()
    context = {"page_obj": page, "patients": list(rows), "search": search, "duplicates": duplicates}
    return render(request, "patients/patients.html", context)


@allow(GET, *STAFF)
def patient(request: UserRequest, pk: int) -> HttpResponse:
    if (patient := _present(pk)).pk != pk:
        return redirect(patient)
    record(request.user, "patient.viewed", patient)
    results = {result.case_id: result for result in results_of(patient, request.user)}
    cases = [(case, results.get(case.pk)) for case in patient.cases.order_by("-received_at")]
    return render(request, "accessioning/patient.html", {"patient": patient, "cases": cases})


@allow(GET_OR_POST, Role.ADMIN)
def edit_patient(request: UserRequest, pk: int | None = None) -> HttpResponse:
    patient = get_object_or_404(Patient, pk=pk) if pk is not None else None
    form = PatientForm(posted(request), instance=patient)
    return form_page(
        request,
        form,
        lambda: redirect(save_patient(request.user, pk, **form.changes)),
        title="Edit patient" if patient else "New patient",
        intro="Signed reports keep the details that they were signed with." if patient else "",
        back=patient.get_absolute_url() if patient else reverse("patients"),
    )


@allow(GET, Role.ADMIN)
def duplicates(request: UserRequest) -> HttpResponse:
    record(request.user, "patients.listed")
    return render(request, "patients/duplicates.html", {"page_obj": page_of(request, possible_duplicates())})


@allow(GET, Role.ADMIN)
def choose_duplicate(request: UserRequest, pk: int) -> HttpResponse:
    patient = get_object_or_404(Patient, pk=pk)
    search = request.GET.get("search", patient.name).strip()
    found = Patient.objects.matching(search).exclude(pk=pk)[:MOST_TO_CHOOSE_FROM] if search else []
    record(request.user, "patients.listed")
    return render(request, "patients/choose.html", {"patient": patient, "search": search, "found": found})


@allow(GET_OR_POST, Role.ADMIN)
def merge(request: UserRequest, pk: int, other: int) -> HttpResponse:
    one, two = sorted((_present(pk), _present(other)), key=lambda patient: patient.pk)
    if one == two:
        messages.info(request, "These two records have been merged.")
        return redirect(one)
    shown = f"{described(one)}, {described(two)}"
    form = MergeForm(posted(request), initial={"shown": shown})

    def act() -> HttpResponse:
        values = dict(form.cleaned_data)
        if values.pop("shown").split() != shown.split() or (kept := values.pop("keep")) not in (
            one.pk,
            two.pk,
        ):
            form.data = {**request.POST.dict(), "shown": shown, "despite_differences": ""}
            raise Conflict("One of the records has changed since you opened this page. Compare them again.")
        keep, duplicate = (one, two) if kept == one.pk else (two, one)
        merging.merge_patients(request.user, keep, duplicate, **values)
        messages.success(
            request,
            f"Merged. ID {duplicate.full_identifier} now leads here, and her look-backs have been run again.",
        )
        return redirect(keep)

    for each in (one, two):
        record(request.user, "patient.viewed", each)
    differences = " and ".join(merging.differences(one, two))
    return form_page(request, form, act, "patients/merge.html", records=[one, two], differences=differences)


@allow(POST, Role.ADMIN)
def tell_apart(request: UserRequest, pk: int, other: int) -> HttpResponse:
    merging.dismiss_likeness(request.user, _present(pk), _present(other))
    messages.success(request, "They are noted as two people, and the warning is gone.")
    return redirect("duplicate-patients")


@allow(GET_OR_POST, Role.ADMIN)
def undo_merge(request: UserRequest, pk: int) -> HttpResponse:
    alias = get_object_or_404(Alias, pk=pk)
    arrived = {label: list(rows) for label, rows in merging.arrived_since(alias).items()}
    readable = past_results(alias.patient, request.user)
    arrived[merging.RESULTS] = [past for past in arrived[merging.RESULTS] if past in readable]
    form = UndoMergeForm(posted(request), alias, arrived)

    def act() -> HttpResponse:
        restored = merging.undo_merge(
            request.user, alias, reason=form.cleaned_data["reason"], chosen=form.chosen
        )
        messages.success(request, "She has her own record again.")
        return redirect(restored)

    intro = (
        f"ID {alias} becomes a patient of its own again, and takes back the cases and results that it had. "
        "Signed cases return to a pathologist."
    )
    if form.listed:
        intro += (
            f" These have arrived since. What you do not tick stays with ID {alias.patient.full_identifier}."
        )
    back = alias.patient.get_absolute_url()
    return form_page(
        request, form, act, title="Undo a merge", intro=intro, submit="Undo the merge", back=back
    )
