from django import forms

from portal.forms import DatePicker, EditForm
from portal.history.models import Recommendation
from portal.quality.models import Discrepancy
from portal.reports.bethesda import Result
from portal.workload.models import Limits


def note_field(label: str = "Note", *, required: bool = False) -> forms.CharField:
    return forms.CharField(
        label=label, max_length=2000, required=required, widget=forms.Textarea({"rows": 3})
    )


class SignForm(forms.Form):
    seen = forms.CharField(widget=forms.HiddenInput)
    comment = note_field("Comment, and actions to take")


class CauseForm(forms.Form):
    seen = forms.CharField(widget=forms.HiddenInput)
    cause = forms.ChoiceField(choices=Discrepancy.Cause.choices, widget=forms.RadioSelect)
    note = note_field()


class FollowUpForm(forms.Form):
    note = note_field("What was done, or is known", required=True)
    closes = forms.BooleanField(
        label="Take it off the list",
        required=False,
        help_text="For one who was followed up elsewhere, or needs no more.",
    )


class RecommendationForm(EditForm):
    result = forms.ChoiceField(choices=[("", "Choose…"), *Result.choices])

    class Meta:
        model = Recommendation
        fields = ["result", "hpv", "text", "months"]
        widgets = {"text": forms.Textarea({"rows": 3})}
        help_texts = {
            "hpv": "A report takes the row that fits most closely. For NILM, “Any” leaves out HPV positive.",
            "text": "Printed on each such report from now on. Signed reports do not change.",
            "months": "Counted from signing. If empty: 3 for high grade, and 12 for ASC-US and LSIL.",
        }


class LimitsForm(EditForm):
    class Meta:
        model = Limits
        fields = ["daily_limit", "hourly_limit", "rescreen_percent", "trainee"]

    @property
    def adds(self) -> bool:
        """A reader with no row has the defaults, which another tab may have changed."""
        return False


class WorkDayForm(forms.Form):
    """What is left empty stays as it is, so that a page left open overwrites nothing."""

    day = forms.DateField(widget=DatePicker())
    hours = forms.FloatField(label="Hours of screening here", min_value=0, max_value=24, required=False)
    slides_elsewhere = forms.IntegerField(
        label="Slides for other employers", min_value=0, max_value=500, required=False
    )
    hours_elsewhere = forms.FloatField(label="Hours for them", min_value=0, max_value=24, required=False)
