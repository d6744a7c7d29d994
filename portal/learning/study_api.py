"""/api/v1/studies/ and /api/v1/tracking/"""

from typing import Any

from django.http import FileResponse, Http404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotations.analysis.versions import live_version
from annotations.models import Study
from portal.accounts.models import user_of
from portal.accounts.roles import STAFF, Role
from portal.api.views import routes, validated
from portal.audit.trail import record
from portal.learning import studies
from portal.learning.histology import against_histology
from portal.learning.overview import overview
from portal.reports.api.reports import PdfRenderer


class StudySerializer(serializers.ModelSerializer[Study]):
    figures = serializers.SerializerMethodField(
        help_text="As `validate --json` prints them. A case is its id."
    )
    signed_by = serializers.CharField(source="approval.signer", allow_null=True)
    signed_at = serializers.DateTimeField(source="approval.signed_at", allow_null=True)

    class Meta:
        model = Study
        fields = ("id", "model", "snapshot", "created_at", "signed_by", "signed_at", "figures")

    def get_figures(self, study: Study) -> dict[str, Any]:
        rows = studies.visible_rows(study, self.context["request"].user)
        misses = [row["case"] for row in rows if row["missed"]]
        return study.figures | {"rows": rows, "misses": misses, "against_histology": against_histology(rows)}


class SignStudySerializer(serializers.Serializer[Any]):
    comment = serializers.CharField(default="", allow_blank=True, max_length=2000)


class Studies(viewsets.ReadOnlyModelViewSet[Study]):
    """Every run makes one for each model that it compares. A run of the kind `study` makes one alone."""

    roles = STAFF
    write_roles = (Role.PATHOLOGIST,)
    queryset = Study.objects.select_related("approval__signer")
    serializer_class = StudySerializer
    filterset_fields = ("model", "snapshot")

    @extend_schema(request=SignStudySerializer)
    @action(detail=True, methods=["post"])
    def sign(self, request: Request, pk: str) -> Response:
        """Approve the study, which makes its model validated in this lab."""
        studies.sign_study(
            user_of(request), self.get_object(), **validated(SignStudySerializer, request.data)
        )
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(responses={(200, "application/pdf"): OpenApiTypes.BINARY})
    @action(detail=True, renderer_classes=[JSONRenderer, PdfRenderer])
    def pdf(self, request: Request, pk: str) -> FileResponse:
        """The PDF that was made at signing."""
        study = self.get_object()
        if not hasattr(study, "approval"):
            raise Http404("This study has not been signed.")
        studies.check_not_blind(study, request.user)
        record(request.user, "study.exported", study)
        return FileResponse(study.approval.pdf.open("rb"), filename=f"validation-study-{study.pk}.pdf")


class Tracking(APIView):
    roles = STAFF

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The live model's suggestions against the last year's signed results, by month and by device."""
        return Response(overview(live_version(), request.user).tracking)


urlpatterns = [*routes(studies=Studies), path("tracking/", Tracking.as_view(), name="api-tracking")]
