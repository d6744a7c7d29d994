from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, parsers, routers, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotations.analysis.versions import live_version
from annotations.exchange.importing import Outdated
from annotations.models import ModelVersion, Snapshot, TrainingRun
from portal.accounts.roles import STAFF, TRAINERS, Role
from portal.api.views import validated
from portal.cases.models import Case
from portal.learning import retraining, training_data
from portal.learning import serializers as shapes
from portal.learning.overview import overview
from portal.refusals import Conflict

PATHOLOGISTS = (Role.PATHOLOGIST,)
ZIP: dict[Any, Any] = {(200, "application/zip"): OpenApiTypes.BINARY}


class Models(viewsets.ReadOnlyModelViewSet[ModelVersion]):
    """Every model that this lab has had. One is live."""

    roles = STAFF
    write_roles: tuple[Role, ...] = PATHOLOGISTS
    queryset = ModelVersion.objects.all()
    serializer_class = shapes.ModelVersionSerializer
    filterset_fields = ("live", "origin")

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        live_version()  # a new lab has not taken its copy of the starter yet
        return super().filter_queryset(queryset)

    @extend_schema(request=None, responses=shapes.PromotionSerializer)
    @action(detail=True, methods=["post"], url_path="roll-back")
    def roll_back(self, request: Request, pk: str) -> Response:
        """Take this live model out of service, and bring back the one that it replaced."""
        return Response(
            shapes.PromotionSerializer(retraining.roll_back(request.user, self.get_object())).data
        )

    @extend_schema(request=None, responses=shapes.QueuedSerializer)
    @action(detail=False, methods=["post"], url_path="analyse-open-cases", write_roles=TRAINERS)
    def analyse_open_cases(self, request: Request) -> Response:
        """Have the live model read the images of open cases that another model read. Reviews stay."""
        return Response({"images": retraining.analyse_open_cases(request.user)})


class TrainingRuns(mixins.CreateModelMixin, viewsets.ReadOnlyModelViewSet[TrainingRun]):
    """A run freezes the confirmed labels, trains a candidate, and compares it with the live model."""

    roles = STAFF
    write_roles: tuple[Role, ...] = TRAINERS
    queryset = TrainingRun.objects.all()
    filterset_fields = ("kind", "method", "status")

    def get_serializer_class(self) -> type[shapes.TrainingRunSerializer]:
        return (
            shapes.TrainingRunDetailSerializer if self.action == "retrieve" else shapes.TrainingRunSerializer
        )

    def perform_create(self, serializer: serializers.BaseSerializer[TrainingRun]) -> None:
        serializer.instance = retraining.start_training(self.request.user, **serializer.validated_data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop a run that is queued or running."""
        run = self.get_object()
        retraining.cancel_training(request.user, run)
        return Response(self.get_serializer(run).data)

    @extend_schema(request=shapes.ReasonSerializer, responses=shapes.PromotionSerializer)
    @action(detail=True, methods=["post"], write_roles=PATHOLOGISTS)
    def promote(self, request: Request, pk: str) -> Response:
        """Make this run's candidate live. The verdict `needs_reason` calls for a reason."""
        run, reason = self.get_object(), validated(shapes.ReasonSerializer, request.data)["reason"]
        return Response(shapes.PromotionSerializer(retraining.promote(request.user, run, reason)).data)


class Snapshots(viewsets.ReadOnlyModelViewSet[Snapshot]):
    """The confirmed labels, frozen under a content hash."""

    roles: tuple[Role, ...] = STAFF
    write_roles = TRAINERS
    queryset = Snapshot.objects.all()
    serializer_class = shapes.SnapshotSerializer

    @extend_schema(request=None, responses={201: shapes.SnapshotSerializer})
    def create(self, request: Request) -> Response:
        snapshot = training_data.take_snapshot(request.user)
        return Response(self.get_serializer(snapshot).data, status=status.HTTP_201_CREATED)

    @extend_schema(parameters=[shapes.LayoutSerializer], responses=ZIP)
    @action(detail=True, roles=TRAINERS)
    def export(self, request: Request, pk: str) -> HttpResponseBase:
        """The snapshot's images and labels as a zip, with no identity in it."""
        snapshot, layout = (
            self.get_object(),
            validated(shapes.LayoutSerializer, request.query_params)["layout"],
        )
        pieces = training_data.export_snapshot(request.user, snapshot, layout)
        return zip_download(pieces, f"snapshot-{snapshot.sha256[:12]}-{layout}")


class CaseExport(APIView):
    roles = TRAINERS

    @extend_schema(parameters=[shapes.LayoutSerializer], responses=ZIP)
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The case's images and confirmed labels as a zip, with no identity in it."""
        case = get_object_or_404(Case.objects.visible_to(request.user), pk=pk)
        layout = validated(shapes.LayoutSerializer, request.query_params)["layout"]
        return zip_download(training_data.export_case(request.user, case, layout), f"cells-{layout}")


class LabelImports(APIView):
    roles = PATHOLOGISTS
    parser_classes = (parsers.MultiPartParser,)

    @extend_schema(request=shapes.ImportSerializer, responses=shapes.ImportedSerializer)
    def post(self, request: Request) -> Response:
        """Import class folders, QuPath GeoJSON or COCO. The labels become the caller's reviews.

        Send it with `preview` first, and again with the answer's `plan`, to get exactly that or a 409.
        """
        given = validated(shapes.ImportSerializer, request.data)
        file = training_data.check_upload(given.pop("file"))
        try:
            imported = training_data.import_labelled(request.user, file, **given)
        except Outdated as outdated:
            raise Conflict(str(outdated), code="stale") from outdated
        return Response(shapes.ImportedSerializer(imported).data)


class Agreement(APIView):
    roles = STAFF

    @extend_schema(responses=shapes.AgreementSerializer)
    def get(self, request: Request) -> Response:
        """How often readers agreed with the model in the last 52 weeks."""
        return Response(shapes.AgreementSerializer(overview(live_version(), request.user)).data)


def zip_download(pieces: Iterator[bytes], name: str) -> StreamingHttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.zip")
    return StreamingHttpResponse(
        pieces, content_type="application/zip", headers={"Content-Disposition": disposition}
    )


router = routers.SimpleRouter()
router.register("models", Models, "api-model")
router.register("training-runs", TrainingRuns, "api-training-run")
router.register("snapshots", Snapshots, "api-snapshot")

urlpatterns = [
    *router.urls,
    path("cases/<int:pk>/export/", CaseExport.as_view(), name="api-case-export"),
    path("label-imports/", LabelImports.as_view(), name="api-label-imports"),
    path("agreement/", Agreement.as_view(), name="api-agreement"),
]
