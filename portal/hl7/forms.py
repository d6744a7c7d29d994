from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet

from portal.cases.models import Case
from portal.forms import EditForm
from portal.hl7.handling import UNSETTLED
from portal.hl7.models import Message, Peer
from portal.identifiers import fold, unicode_forms, validate_identifier


class PeerForm(EditForm):
    name = forms.CharField(max_length=100)
    issuer = forms.CharField(
        max_length=100,
        required=False,
        validators=[validate_identifier],
        help_text="Whose patient IDs it sends, as the cameras have it. Empty for the lab's own.",
    )

    class Meta:
        model = Peer
        fields = [
            *("name", "addresses", "issuer", "authority", "host", "port", "tls", "own_orders_only"),
            *("application", "facility", "charset", "is_active"),
        ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial.update(name=self.instance.device.name, issuer=self.instance.device.issuer)


class SetAsideForm(forms.Form):
    reason = forms.CharField(label="What was done about it", max_length=1000)


class CaseField(forms.ModelChoiceField):
    def label_from_instance(self, case: Any) -> str:
        return f"{case}, taken {case.taken_on:%d %b %Y}, HPV {case.get_hpv_display().lower() or 'not given'}"


class FileOnCaseForm(forms.Form):
    prefix = "onto"

    case = CaseField(None, label="Her case", empty_label="Choose…")
    reason = forms.CharField(label="How you know that it is this case’s", max_length=1000)

    def __init__(self, data: Any, cases: QuerySet[Case]) -> None:
        super().__init__(data)
        self.fields["case"].queryset = cases  # type: ignore[attr-defined]


class MessageFilter(filters.FilterSet):
    search = filters.CharFilter(method="naming", label="Accession or an ID")
    status = filters.ChoiceFilter(
        method="having",
        empty_label="Any",
        label="State",
        choices=[("open", "Not settled"), *Message.Status.choices],
    )

    def naming(self, messages: QuerySet[Message], name: str, text: str) -> QuerySet[Message]:
        return messages.filter(
            Q(accession_key=fold(text)) | Q(identifier__in=unicode_forms(text)) | Q(control_id=text)
        )

    def having(self, messages: QuerySet[Message], name: str, status: str) -> QuerySet[Message]:
        return messages.filter(status__in=UNSETTLED if status == "open" else [status])
