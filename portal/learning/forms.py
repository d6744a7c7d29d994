from django import forms

from annotations.models import ModelVersion
from diagnosis import methods
from diagnosis.cases.thresholds import MISS_RATES
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.learning.training_data import MAX_UPLOAD_BYTES


class MethodForm(forms.Form):
    method = forms.ChoiceField(choices={name: name for name in methods.TITLES}, required=False)
    miss_rate = forms.TypedChoiceField(
        choices={rate: rate for rate in MISS_RATES}, coerce=float, empty_value=None, required=False
    )
    model = forms.ModelChoiceField(ModelVersion.objects.all(), required=False)


class SignStudyForm(forms.Form):
    comment = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 2}),
        help_text="It is printed on the PDF.",
    )


class ReasonForm(forms.Form):
    reason = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 2}),
        help_text="It is kept with your name in the model's history.",
    )


class LabelForm(forms.Form):
    name = forms.CharField(
        max_length=40, help_text="Such as Endocervical or Candida. A label cannot be removed."
    )
    abnormal = forms.BooleanField(
        required=False, initial=True, label="A cell with this label contradicts a negative report"
    )


class ImportForm(forms.Form):
    file = forms.FileField(
        label="Zip file",
        widget=forms.FileInput({"accept": ".zip"}),
        help_text=f"Up to {MAX_UPLOAD_BYTES // 10**6} MB. The import_labels command takes more.",
    )
    microns_per_pixel = forms.FloatField(
        required=False,
        label="Scale in µm per pixel",
        min_value=MIN_MICRONS_PER_PIXEL,
        max_value=MAX_MICRONS_PER_PIXEL,
        help_text="For images that state none. Left empty, it is estimated.",
    )


class ConfirmImportForm(forms.Form):
    upload = forms.RegexField(r"^[0-9a-f]{64}$", widget=forms.HiddenInput)
    plan = forms.CharField(widget=forms.HiddenInput)
    microns_per_pixel = forms.FloatField(required=False, widget=forms.HiddenInput)
