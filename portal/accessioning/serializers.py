import codecs
from contextlib import suppress
from typing import Any

from rest_framework import serializers

from portal.accessioning.case_list.dates import DAY_FIRST, MONTH_FIRST
from portal.accessioning.case_list.encodings import ENCODINGS
from portal.accessioning.case_list.importing import OUTCOMES
from portal.accessioning.forms import DETAILS
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.identifiers import validate_identifier

FINDINGS = ["suggestion", "reason", "validated", "abnormal", "rank"]


class PatientSerializer(serializers.ModelSerializer):
    patient_id = serializers.CharField(source="identifier", max_length=100, validators=[validate_identifier])

    class Meta:
        model = Patient
        fields = ["id", "patient_id", "issuer", "name", "birth_date", "training_opt_out"]


class CaseSerializer(serializers.ModelSerializer):
    """The model's findings are null for a LIS, and for someone who reads the case blind."""

    patient = PatientSerializer(read_only=True)
    suggestion = serializers.CharField(read_only=True, allow_null=True)
    reason = serializers.CharField(read_only=True, allow_null=True, help_text="Why there is no suggestion.")
    validated = serializers.BooleanField(
        read_only=True, allow_null=True, help_text="Its model has a signed study."
    )
    rank = serializers.FloatField(read_only=True, allow_null=True)

    class Meta:
        model = Case
        read_only_fields = [
            *("patient_confirmed", "state", "cancel_reason", "revision", "abnormal"),
            *("image_count", "queued_count", "unassessed_count"),
        ]
        fields = [
            "id",
            "accession",
            "patient",
            *DETAILS,
            *read_only_fields,
            "suggestion",
            "reason",
            "validated",
            "rank",
        ]

    def to_representation(self, case: Case) -> dict[str, Any]:
        shown = super().to_representation(case) | {
            "suggestion": case.suggestion or None,
            "reason": case.reason or None,
        }
        return shown if self.context["may_see_findings"](case) else shown | dict.fromkeys(FINDINGS)


class IdentitySerializer(serializers.Serializer):
    patient_id = serializers.CharField(max_length=100)
    issuer = serializers.CharField(
        max_length=100, required=False, allow_blank=True, help_text="Default: the device's."
    )
    name = serializers.CharField(max_length=200, required=False, allow_blank=True)
    birth_date = serializers.DateField(required=False, allow_null=True)


class OrderSerializer(IdentitySerializer, serializers.ModelSerializer):
    accession = serializers.CharField(max_length=100)

    class Meta:
        model = Case
        fields = ["accession", "patient_id", "issuer", "name", "birth_date", *DETAILS]


class MoveCaseSerializer(IdentitySerializer):
    reason = serializers.CharField(max_length=1000)


class CancelSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=1000)


class EncodingField(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        """An encoding has several names, such as cp1250 and Windows-1250."""
        with suppress(LookupError, ValueError):
            data = {codecs.lookup(name).name: name for name in ENCODINGS}[codecs.lookup(str(data)).name]
        return super().to_internal_value(data)


class CaseListSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True, help_text="CSV or XLSX.")
    date_order = serializers.ChoiceField([DAY_FIRST, MONTH_FIRST], default=None, allow_null=True)
    encoding = EncodingField(
        list(ENCODINGS), default=None, allow_null=True, help_text="Of a CSV file that is not UTF-8 or UTF-16."
    )
    preview = serializers.BooleanField(default=False, help_text="Check the list, but import nothing.")


class CaseListRowSerializer(serializers.Serializer):
    line = serializers.IntegerField()
    accession = serializers.CharField(source="order.accession", default=None, allow_null=True)
    outcome = serializers.ChoiceField(OUTCOMES)
    notes = serializers.ListField(child=serializers.CharField())


class CaseListResultSerializer(serializers.Serializer):
    imported = serializers.BooleanField()
    counts = serializers.DictField(child=serializers.IntegerField())
    ignored_columns = serializers.ListField(child=serializers.CharField())
    rows = CaseListRowSerializer(many=True)
