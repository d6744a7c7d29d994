from typing import Any

from django import forms

from portal.bench.models import Bench, Objective, Preferences
from portal.forms import EditForm

NEW_BENCH = "new"
OBJECTIVE_FIELDS = ("name", "microns_per_pixel")


class BarcodeForm(forms.Form):
    accession = forms.CharField(
        label="Barcode or accession number",
        max_length=100,
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off", "spellcheck": "false"}),
    )
    bench = forms.ChoiceField(label="This microscope", required=False)

    def __init__(self, data: Any, here: Bench | None) -> None:
        """A computer never takes a bench that exists unasked, since it may be another microscope's."""
        benches = [(str(bench.pk), bench.name) for bench in Bench.objects.all()]
        usual = str(here.pk) if here else "" if benches else NEW_BENCH
        # A barcode that is scanned on another page comes without a bench.
        super().__init__(data and {"bench": usual, **data.dict()}, initial={"bench": usual})
        self.fields["bench"].choices = [  # type: ignore[attr-defined]
            *benches,
            (NEW_BENCH, "A new bench"),
            ("", "No camera here"),
        ]


class BenchForm(EditForm):
    class Meta:
        model = Bench
        fields = ["name"]


class ObjectiveForm(EditForm):
    class Meta:
        model = Objective
        fields = OBJECTIVE_FIELDS
        labels = {"name": "Objective"}


Objectives = forms.inlineformset_factory(
    Bench, Objective, ObjectiveForm, extra=1, max_num=12, validate_max=True, can_delete_extra=False
)


class PreferencesForm(forms.ModelForm):
    class Meta:
        model = Preferences
        fields = ["after_signing"]
        widgets = {"after_signing": forms.RadioSelect}
