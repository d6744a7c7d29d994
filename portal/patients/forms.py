from typing import Any

from django import forms

from portal.accessioning.forms import reason_field
from portal.cases.models import Case
from portal.cases.patients import Alias, Patient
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


class UndoMergeForm(forms.Form):
    """One tick for each case or result that has arrived since the merge."""

    def __init__(self, data: Any, alias: Alias, arrived: dict[str, list[Any]]) -> None:
        super().__init__(data)
        self.arrived = arrived
        for label, rows in arrived.items():
            for row in rows:
                hers = row.pk in alias.brought.get(label, ())
                what = f"Case {row}" if isinstance(row, Case) else f"{row.get_test_display()} {row.accession}"
                self.fields[self._name(row)] = forms.BooleanField(
                    label=f"{what} of {row.taken_on:%d %b %Y} goes back to ID {alias}",
                    help_text="It came under that ID." if hers else "Check whose it is.",
                    initial=hers,
                    required=False,
                )
        self.listed = " ".join(self.fields)
        self.fields["shown"] = forms.CharField(widget=forms.HiddenInput, initial=self.listed, required=False)
        self.fields["reason"] = reason_field()

    @staticmethod
    def _name(row: Any) -> str:
        return f"{row._meta.model_name}-{row.pk}"

    def clean_shown(self) -> None:
        if self.cleaned_data["shown"] != self.listed:
            raise forms.ValidationError("Her record has changed since you opened this page. Open it again.")

    @property
    def chosen(self) -> dict[str, dict[int, bool]]:
        return {
            label: {row.pk: self.cleaned_data[self._name(row)] for row in rows}
            for label, rows in self.arrived.items()
        }
