from django import forms

from portal.accessioning.case_list.dates import DAY_FIRST, MONTH_FIRST
from portal.accessioning.case_list.encodings import ENCODINGS
from portal.accessioning.forms import reason_field
from portal.forms import DatePicker
from portal.history.histology import Histology
from portal.history.models import LONGEST_TEXT

GRADES = [("", "Choose…"), *Histology.choices]


class HistoryForm(forms.Form):
    file = forms.FileField(
        label="CSV or XLSX file", widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"})
    )
    date_order = forms.ChoiceField(
        required=False, choices=[(order, order) for order in (DAY_FIRST, MONTH_FIRST)]
    )
    encoding = forms.ChoiceField(required=False, choices=ENCODINGS)
    confirm = forms.ChoiceField(required=False, choices=[(word, word) for word in ("all", "others")])


class BiopsyForm(forms.Form):
    taken_on = forms.DateField(label="Date taken", widget=DatePicker())
    accession = forms.CharField(
        max_length=100, required=False, help_text="If she has a biopsy with this accession, this corrects it."
    )
    result = forms.ChoiceField(label="Gravest finding", choices=GRADES)
    text = forms.CharField(
        label="The report's words",
        max_length=LONGEST_TEXT,
        required=False,
        widget=forms.Textarea({"rows": 3}),
    )


class GradeForm(forms.Form):
    was = forms.CharField(required=False, widget=forms.HiddenInput)
    result = forms.ChoiceField(label="Gravest finding", choices=GRADES)


class WordingForm(forms.Form):
    seen = forms.CharField(widget=forms.HiddenInput)
    result = forms.ChoiceField(label="Gravest finding", choices=GRADES)


class RemoveForm(forms.Form):
    reason = reason_field()


class MoveForm(forms.Form):
    patient_id = forms.CharField(label="The right patient’s ID", max_length=100)
    issuer = forms.CharField(max_length=100, required=False, help_text="Empty for the lab's own.")
    reason = reason_field()
