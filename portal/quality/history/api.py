"""/api/v1/history/import/ and /api/v1/patients/ID/history/"""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accessioning.patients import REGISTRARS
from portal.accessioning.serializers import CaseListSerializer
from portal.accounts.models import actor_of
from portal.accounts.roles import STAFF, Role
from portal.api.views import validated
from portal.audit.trail import record
from portal.cases.patients import Patient
from portal.history.histology import Histology
from portal.history.models import LONGEST_TEXT, PastResult
from portal.quality.history.importing import import_history
from portal.quality.history.reading import HISTORY
from portal.refusals import Refused
from portal.reports.history import past_results
from portal.reports.past_results import RECORDERS, record_histology


class HistorySheetSerializer(CaseListSerializer):
    skip_problems = serializers.BooleanField(default=False, help_text="Import the rows that have no problem.")


class HistoryRowSerializer(serializers.Serializer[Any]):
    line = serializers.IntegerField()
    problems = serializers.ListField(child=serializers.CharField())
    notes = serializers.ListField(child=serializers.CharField())


class HistoryImportSerializer(serializers.Serializer[Any]):
    imported = serializers.BooleanField()
    counts = serializers.DictField(child=serializers.IntegerField())
    ignored_columns = serializers.ListField(child=serializers.CharField())
    problems = HistoryRowSerializer(many=True)
    noted = HistoryRowSerializer(many=True, help_text="Corrections, and patients who may be duplicates.")


class PastResultSerializer(serializers.ModelSerializer[PastResult]):
    class Meta:
        model = PastResult
        fields = ("id", "test", "taken_on", "accession", "result", "text")


class BiopsySerializer(serializers.Serializer[Any]):
    taken_on = serializers.DateField()
    accession = serializers.CharField(max_length=100, default="", allow_blank=True)
    text = serializers.CharField(max_length=LONGEST_TEXT, default="", allow_blank=True)
    grade = serializers.ChoiceField(
        Histology.choices, source="result", required=False, help_text="Default: read from the text."
    )


class Import(APIView):
    roles = REGISTRARS

    @extend_schema(request={"multipart/form-data": HistorySheetSerializer}, responses=HistoryImportSerializer)
    def post(self, request: Request) -> Response:
        """Import earlier cytology, HPV and histology from a spreadsheet. A second time adds nothing."""
        options = validated(HistorySheetSerializer, request.data)
        found = import_history(actor_of(request), options.pop("file").read(HISTORY.most_bytes + 1), **options)
        answer = HistoryImportSerializer(found).data
        if not (found.imported or options["preview"]):
            raise Refused("Nothing was imported, because some rows have problems.", code="bad_rows", **answer)
        return Response(answer)


class History(APIView):
    roles, write_roles = (*STAFF, Role.LIS), RECORDERS

    @extend_schema(responses=PastResultSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Her results that were not reported here, newest first."""
        patient = get_object_or_404(Patient, pk=pk)
        record(request.user, "patient.viewed", patient)
        return Response(PastResultSerializer(past_results(patient, request.user), many=True).data)

    @extend_schema(request=BiopsySerializer, responses=PastResultSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Add a biopsy, or correct the one that has this accession."""
        patient, given = get_object_or_404(Patient, pk=pk), validated(BiopsySerializer, request.data)
        return Response(PastResultSerializer(record_histology(actor_of(request), patient, **given)).data)


urlpatterns = [
    path("history/import/", Import.as_view(), name="api-history-import"),
    path("patients/<int:pk>/history/", History.as_view(), name="api-patient-history"),
]
