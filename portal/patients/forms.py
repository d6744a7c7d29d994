from django import forms

from portal.accessioning.forms import reason_field
from portal.cases.models import Patient
from portal.forms import DatePicker, EditForm


class PatientForm(EditForm):
    class Meta:
        model = Patient
        fields = ["name", "birth_date", "identifier", "issuer", "training_opt_out"]
        widgets = {"birth_date": DatePicker()}


class MergeForm(forms.Form):
    keep = forms.IntegerField(error_messages={"required": "Choose the record to keep."})
    reason = reason_field()
    despite_differences = forms.BooleanField(
        label="I have checked that they are one person, although the details differ", required=False
    )
    shown = forms.CharField(widget=forms.HiddenInput)


class ReasonForm(forms.Form):
    reason = reason_field()
