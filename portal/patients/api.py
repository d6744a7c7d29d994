"""/api/v1/aliases/, where a merge is made and undone, and /api/v1/duplicates/"""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accessioning import merging
from portal.accessioning.likeness import possible_duplicates
from portal.accessioning.patients import REGISTRARS
from portal.accessioning.serializers import PatientSerializer
from portal.accounts.models import actor_of
from portal.accounts.roles import STAFF, Role
from portal.api.views import routes, validated
from portal.audit.trail import record
from portal.cases.patients import Alias, Likeness, Patient


class AliasSerializer(serializers.ModelSerializer):
    patient_id = serializers.CharField(source="identifier")

    class Meta:
        model = Alias
        fields = ["id", "patient", "patient_id", "issuer", "name", "birth_date", "former_id", "merged_at"]


class PatientNumber(serializers.IntegerField):
    """The number of a record that has been merged leads to the one that was kept."""

    def to_internal_value(self, data: Any) -> Any:
        if (patient := merging.present_record(super().to_internal_value(data))) is None:
            raise serializers.ValidationError("No patient has this number.")
        return patient


class UndoMergeSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=1000)


class MergeSerializer(UndoMergeSerializer):
    keep = PatientNumber(help_text="The `id` of the patient who stays.")
    duplicate = PatientNumber(help_text="The `id` of the patient who becomes her alias.")
    despite_differences = serializers.BooleanField(default=False, help_text="Only an admin's counts.")


class DuplicateSerializer(serializers.ModelSerializer):
    older = PatientSerializer()
    newer = PatientSerializer()

    class Meta:
        model = Likeness
        fields = ["id", "older", "newer"]


class Listed(mixins.ListModelMixin, viewsets.GenericViewSet):
    roles = (*STAFF, Role.LIS)
    lookup_value_converter = "int"

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        record(request.user, "patients.listed")
        return super().list(request, *args, **kwargs)


class Aliases(Listed):
    """The IDs of records that were merged into a patient's."""

    write_roles: tuple[Role, ...] = REGISTRARS
    queryset = Alias.objects.all()
    serializer_class = AliasSerializer
    filterset_fields = ["patient"]

    @extend_schema(request=MergeSerializer, responses={200: PatientSerializer})
    def create(self, request: Request) -> Response:
        """Merge two patients: 409 if their details differ. Sending it again changes nothing."""
        kept = merging.merge_patients(actor_of(request), **validated(MergeSerializer, request.data))
        return Response(PatientSerializer(kept).data)

    @extend_schema(request=UndoMergeSerializer, responses=PatientSerializer)
    @action(detail=True, methods=["post"], write_roles=(Role.ADMIN,))
    def undo(self, request: Request, pk: int) -> Response:
        """Make the alias a patient again, with what it had and what has come under its ID since."""
        values = validated(UndoMergeSerializer, request.data)
        restored: Patient = merging.undo_merge(actor_of(request), self.get_object(), **values)
        return Response(PatientSerializer(restored).data)


class Duplicates(mixins.DestroyModelMixin, Listed):
    """Pairs of records that may be one patient's. Deleting a pair says that they are two people."""

    write_roles = (Role.ADMIN,)
    queryset = possible_duplicates()
    serializer_class = DuplicateSerializer

    def perform_destroy(self, instance: Likeness) -> None:
        merging.dismiss_likeness(actor_of(self.request), instance.older, instance.newer)


urlpatterns = routes(aliases=Aliases, duplicates=Duplicates)
