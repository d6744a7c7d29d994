import base64
import binascii
from typing import Any

from django import forms

from portal.accessioning.case_list.columns import MAX_BYTES
from portal.accessioning.case_list.dates import DAY_FIRST, MONTH_FIRST
from portal.accessioning.case_list.encodings import ENCODINGS
from portal.accounts.models import User
from portal.cases.hpv import HPV_DETAILS
from portal.cases.models import Case
from portal.forms import DatePicker, EditForm

DETAILS = [
    *("requester", "collected_on", "received_at", "last_period", "hpv", *HPV_DETAILS),
    *("order_number", "specimen"),
    *("history", "high_risk", "priority", "assignee"),
]


def reason_field() -> forms.CharField:
    return forms.CharField(
        max_length=1000, widget=forms.Textarea({"rows": 2}), help_text="For the audit trail."
    )


class IdentityForm(forms.Form):
    patient_id = forms.CharField(label="Patient ID", max_length=100)
    issuer = forms.CharField(
        max_length=100, required=False, help_text="Who gave the ID. Empty for the lab's own."
    )
    name = forms.CharField(max_length=200, required=False)
    birth_date = forms.DateField(label="Date of birth", required=False, widget=DatePicker())


class MoveCaseForm(IdentityForm):
    reason = reason_field()


class CancelForm(forms.Form):
    reason = forms.CharField(max_length=1000, widget=forms.Textarea({"rows": 2}))


class CaseForm(EditForm):
    assignee = forms.ModelChoiceField(User.objects.readers(), required=False, empty_label="Nobody")
    hpv = forms.ChoiceField(
        label="High-risk HPV", choices=[("", "Not given"), *Case.Hpv.choices], required=False
    )

    class Meta:
        model = Case
        fields = ["accession", *DETAILS]
        widgets = {
            "collected_on": DatePicker(),
            "last_period": DatePicker(),
            "hpv_tested_on": DatePicker(),
            "received_at": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
            "history": forms.Textarea({"rows": 3}),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The widget shows no seconds, and their loss must not count as an edit.
        self.initial["received_at"] = self.instance.received_at.replace(second=0, microsecond=0)
        for name in ("specimen", "hpv_genotype", "hpv_reason"):
            menu: Any = self.fields[name]
            menu.choices = [("", "Not given"), *menu.choices[1:]]


class OrderForm(IdentityForm, CaseForm):
    # Not the model's field: an order may name a case that an image has opened already.
    accession = forms.CharField(max_length=100)

    class Meta(CaseForm.Meta):
        fields = DETAILS


class CaseListForm(forms.Form):
    """After the first step the file travels in `content`, so that nothing is stored until the import."""

    file = forms.FileField(
        label="CSV or XLSX file", required=False, widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"})
    )
    content = forms.CharField(required=False)
    date_order = forms.ChoiceField(
        required=False, choices=[(order, order) for order in (DAY_FIRST, MONTH_FIRST)]
    )
    encoding = forms.ChoiceField(required=False, choices=ENCODINGS)
    confirm = forms.BooleanField(required=False)

    def bytes(self) -> bytes:
        if file := self.cleaned_data["file"]:
            return file.read(MAX_BYTES + 1)
        try:
            return base64.b64decode(self.cleaned_data["content"])
        except (binascii.Error, ValueError):
            return b""

    def clean(self) -> None:
        if not (self.errors or self.cleaned_data["file"] or self.cleaned_data["content"]):
            self.add_error("file", "Choose a file.")
