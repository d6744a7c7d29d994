"""Assigning the ticked cases, or setting their priority."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse

from portal.accessioning.orders import change_case
from portal.accounts.models import User, UserRequest
from portal.accounts.roles import POST, Role, allow
from portal.cases.models import Case

NOBODY = "nobody"


class AssignForm(forms.Form):
    cases = forms.ModelMultipleChoiceField(
        Case.objects.order_by("id"), error_messages={"required": "Tick a case first."}
    )
    assignee = forms.ModelChoiceField(User.objects.readers(), required=False, empty_label="Choose a reader…")
    change = forms.ChoiceField(choices=[(name, name) for name in ("assignee", NOBODY, *Case.Priority.values)])

    def clean(self) -> None:
        if self.cleaned_data.get("change") == "assignee" and not self.cleaned_data.get("assignee"):
            raise forms.ValidationError("Choose a reader first.")

    @property
    def details(self) -> dict[str, Any]:
        change = self.cleaned_data["change"]
        if change in Case.Priority.values:
            return {"priority": change}
        return {"assignee": None if change == NOBODY else self.cleaned_data["assignee"]}


@allow(POST, Role.ADMIN)
@transaction.atomic
def assign(request: UserRequest) -> HttpResponse:
    form = AssignForm(request.POST)
    if form.is_valid():
        for case in (chosen := form.cleaned_data["cases"]):
            change_case(request.user, case, **form.details)
        [(name, value)] = form.details.items()
        now = value if name == "priority" else f"assigned to {value or NOBODY}"
        messages.success(request, f"{len(chosen)} case{pluralize(len(chosen), ' is,s are')} now {now}.")
    for problems in form.errors.values():
        messages.error(request, problems.as_data()[0].messages[0])
    return redirect(f"{reverse('worklist')}?{request.GET.urlencode()}")
