"""/api/v1/erasures/ and /api/v1/patients/ID/erasure/"""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.models import actor_of
from portal.accounts.roles import Role
from portal.api.views import routes, validated
from portal.audit.trail import record
from portal.cases.patients import Patient
from portal.erasure.erasing import erase_patient
from portal.erasure.holdings import Holdings
from portal.erasure.models import Erasure


class ErasureSerializer(serializers.ModelSerializer):
    class Meta:
        model = Erasure
        exclude = ["pending", "sent_at"]


class ErasurePreviewSerializer(serializers.Serializer):
    counts = serializers.DictField(child=serializers.IntegerField())
    kept_until = serializers.DateField(allow_null=True, help_text="Null if the retention period is over.")
    remains = serializers.ListField(child=serializers.CharField())
    unfiled_messages = serializers.ListField(child=serializers.CharField(), help_text="These go with her.")
    fingerprint = serializers.CharField()


class EraseSerializer(serializers.Serializer):
    patient_id = serializers.CharField(max_length=100, help_text="Her ID, to confirm.")
    reason = serializers.CharField(max_length=1000)
    decided_by = serializers.CharField(max_length=200, required=False, allow_blank=True)
    decision = serializers.CharField(max_length=2000, required=False, allow_blank=True)
    fingerprint = serializers.CharField(
        required=False, help_text="A preview's, to erase only what it showed."
    )


class Erasures(viewsets.ReadOnlyModelViewSet):
    """Each has no `finished_at` until a worker has removed the files."""

    roles = (Role.ADMIN,)
    queryset = Erasure.objects.all()
    serializer_class = ErasureSerializer
    lookup_value_converter = "int"


class PatientErasure(generics.GenericAPIView):
    roles = (Role.ADMIN,)
    queryset = Patient.objects.all()
    serializer_class = ErasurePreviewSerializer

    def get(self, request: Request, pk: int) -> Response:
        """What an erasure would remove, and what it would leave."""
        record(request.user, "patient.viewed", patient := self.get_object())
        return Response(ErasurePreviewSerializer(Holdings(patient, request.user)).data)

    @extend_schema(request=EraseSerializer, responses={201: ErasureSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Erase her for good. Inside the retention period it is 409 without `decided_by` and `decision`."""
        erasure = erase_patient(
            actor_of(request), self.get_object(), **validated(EraseSerializer, request.data)
        )
        return Response(ErasureSerializer(erasure).data, status=201)


urlpatterns = [
    *routes(erasures=Erasures),
    path("patients/<int:pk>/erasure/", PatientErasure.as_view(), name="api-patient-erasure"),
]
