from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, GET_OR_POST, Role, allow
from portal.audit.trail import record
from portal.cases.patients import Patient
from portal.erasure.erasing import erase_patient
from portal.erasure.holdings import Holdings
from portal.erasure.models import Erasure
from portal.forms import form_page, posted
from portal.paging import page_of


class ErasureForm(forms.Form):
    reason = forms.CharField(
        max_length=1000,
        widget=forms.Textarea({"rows": 2}),
        help_text="It is kept, so do not name her. Give the number of her request instead.",
    )
    decided_by = forms.CharField(label="Who decided to erase her early", max_length=200, required=False)
    decision = forms.CharField(
        label="On what grounds, and when", max_length=2000, required=False, widget=forms.Textarea({"rows": 2})
    )
    patient_id = forms.CharField(
        label="Her patient ID, to confirm", max_length=100, widget=forms.TextInput({"autocomplete": "off"})
    )
    fingerprint = forms.CharField()


@allow(GET_OR_POST, Role.ADMIN)
def erase(request: UserRequest, pk: int) -> HttpResponse:
    if done := Erasure.objects.filter(record_number=pk).first():  # as after a double click
        return redirect(done)
    patient, form = get_object_or_404(Patient, pk=pk), ErasureForm(posted(request))
    record(request.user, "patient.viewed", patient)
    return form_page(
        request,
        form,
        lambda: redirect(erase_patient(request.user, patient, **form.cleaned_data)),
        "erasure/erase.html",
        patient=patient,
        hers=Holdings(patient, request.user),
    )


@allow(GET, Role.ADMIN)
def erasures(request: HttpRequest) -> HttpResponse:
    return render(request, "erasure/erasures.html", {"page_obj": page_of(request, Erasure.objects.all())})


@allow(GET, Role.ADMIN)
def erasure(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "erasure/erasure.html", {"erasure": get_object_or_404(Erasure, pk=pk)})
