"""/api/v1/uploads/"""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.models import actor_of
from portal.accounts.roles import EVERYONE
from portal.api.views import routes, validated
from portal.intake import serializers as shapes
from portal.intake import uploads
from portal.intake.answers import check_length, result_for
from portal.intake.models import Upload

STATE, RESULT = shapes.UploadStateSerializer, shapes.ImageResultSerializer


class Uploads(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet
):
    """Resumable uploads, for whole slides. Everyone sees only their own, and the list has the unfinished."""

    roles = EVERYONE
    queryset = Upload.objects.none()
    serializer_class = STATE
    lookup_value_converter = "int"

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        check_length(request)
        super().initial(request, *args, **kwargs)

    def get_queryset(self) -> QuerySet[Upload]:
        own = uploads.uploads_of(actor_of(self.request))
        return own.filter(image=None) if self.action == "list" else own

    @extend_schema(request=shapes.StartUploadSerializer, responses={200: STATE, 201: STATE})
    def create(self, request: Request) -> Response:
        """Announce a file: 201 if it is new, 200 if its `key` or `sha256` finds an unfinished upload."""
        upload, created = uploads.start(
            actor_of(request), **validated(shapes.StartUploadSerializer, request.data)
        )
        return Response(STATE(upload).data, status=201 if created else 200)

    @extend_schema(request={"multipart/form-data": shapes.PieceSerializer}, responses=STATE)
    @action(detail=True, methods=["post"])
    def pieces(self, request: Request, pk: int) -> Response:
        """Add the next piece. A 409 gives the number of bytes `received`, from which to go on."""
        upload, fields = self.get_object(), validated(shapes.PieceSerializer, request.data)
        uploads.add_piece(upload, fields["offset"], fields["piece"].read())
        return Response(STATE(upload).data)

    @extend_schema(request=None, parameters=[shapes.WaitSerializer], responses={200: RESULT, 201: RESULT})
    @action(detail=True, methods=["post"])
    def finish(self, request: Request, pk: int) -> Response:
        """Submit the file, as POST /api/v1/images/ would. It is safe to ask again."""
        wait = validated(shapes.WaitSerializer, request.query_params)["wait"]
        submitted = uploads.finish(actor_of(request), self.get_object())
        return Response(result_for(request, submitted.image, wait), status=201 if submitted.created else 200)

    def perform_destroy(self, instance: Upload) -> None:
        uploads.abandon(instance)


urlpatterns = routes(uploads=Uploads)
