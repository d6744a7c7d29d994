"""/api/v1/images/"""

from typing import Any, cast

import django_filters
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import as_serializer_error

from annotations.analysis.results import scored_cells
from annotations.analysis.slide_map import slide_map
from annotations.models import Analysis, Image
from diagnosis.result_json import cell_json
from portal.accessioning.aside import bring_back, images_aside, origins, set_aside
from portal.accessioning.moving import move_image
from portal.accessioning.orders import case_numbered
from portal.accessioning.refused_files import note_refusal
from portal.accounts.models import actor_of
from portal.accounts.roles import EVERYONE, STAFF, Role, has_role
from portal.api.views import routes, validated
from portal.audit.trail import record
from portal.intake import corrections
from portal.intake import serializers as shapes
from portal.intake.answers import check_length, reads_blind, result_for
from portal.intake.submitting import digest_of, submit_stream
from portal.refusals import Conflict

ADMIN = (Role.ADMIN,)
RESULT = shapes.ImageResultSerializer


class ImageFilter(django_filters.FilterSet):
    accession = django_filters.CharFilter("slide__case_link__case__accession", "iexact")
    status = django_filters.ChoiceFilter("analysis__status", choices=Analysis.Status.choices)
    held = django_filters.BooleanFilter()


class Images(mixins.ListModelMixin, viewsets.GenericViewSet):
    """Images and the model's results. A device sees only those that it sent."""

    roles: tuple[Role, ...] = EVERYONE
    queryset = Image.objects.none()
    serializer_class = shapes.ImageRowSerializer
    filterset_class = ImageFilter
    lookup_value_converter = "int"

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        check_length(request)
        if self.action == "partial_update":
            self.roles = STAFF
        super().initial(request, *args, **kwargs)

    def get_queryset(self) -> QuerySet[Image]:
        images = Image.objects.filter(slide__case_link__isnull=False).order_by("-id")
        if not has_role(self.request.user, *STAFF):
            images = images.filter(submissions__device=self.request.user.pk)
        return images.select_related("analysis__model", "slide__case_link__case")

    @extend_schema(
        parameters=[shapes.WaitSerializer],
        request={"multipart/form-data": shapes.UploadSerializer},
        responses={200: RESULT, 201: RESULT},
    )
    def create(self, request: Request) -> Response:
        """Submit an image: 201 if it is new, 200 if its case has it, 409 if the case is another patient's."""
        wait = validated(shapes.WaitSerializer, request.query_params)["wait"]
        fields = _upload_fields(request)
        file = fields.pop("file")
        submitted = submit_stream(actor_of(request), file, name=file.name, **fields)
        return self.result(submitted.image, wait, status=201 if submitted.created else 200)

    @extend_schema(parameters=[shapes.WaitSerializer], responses=RESULT)
    def retrieve(self, request: Request, pk: int) -> Response:
        """An image's result, with its cells, worst first. A whole slide's cells are at `cells_url`."""
        image = self.get_object()
        response = self.result(image, validated(shapes.WaitSerializer, request.query_params)["wait"])
        if response.data["status"] != Analysis.Status.QUEUED:
            record(request.user, "image.viewed", image, case=image.slide.case_link.case)
        return response

    @extend_schema(responses=shapes.ScoredCellSerializer(many=True), filters=False)
    @action(detail=True, url_path="scored-cells")
    def scored_cells(self, request: Request, pk: int) -> Response:
        """The result's cells, worst first, a page at a time. A whole slide's come only this way."""
        image = self.get_object()
        rows = scored_cells(image)
        page = self.paginate_queryset(rows.none() if reads_blind(request, image) else rows)
        record(request.user, "image.viewed", image, case=image.slide.case_link.case)
        return self.get_paginated_response([cell_json(row) for row in page or []])

    @extend_schema(responses=shapes.SlideMapSerializer)
    @action(detail=True)
    def map(self, request: Request, pk: int) -> Response:
        """A whole slide's progress, and its waiting, unreadable and suspicious areas."""
        image = self.get_object()
        areas = slide_map(image)
        if reads_blind(request, image):
            areas |= {"suspicious": [], "suspicious_areas": None}
        return Response(areas)

    @extend_schema(request=shapes.ScaleSerializer, responses=RESULT)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Correct the scale, or withdraw it with null, and analyse the image again."""
        image = self.get_object()
        corrections.correct_scale(actor_of(request), image, **validated(shapes.ScaleSerializer, request.data))
        return self.result(image)

    @extend_schema(request=None, responses=RESULT)
    @action(detail=True, methods=["post"], roles=ADMIN)
    def release(self, request: Request, pk: int) -> Response:
        """Say that a held image does belong to its case."""
        corrections.release_image(actor_of(request), image := self.get_object())
        return self.result(image)

    @extend_schema(request=None, responses=RESULT)
    @action(detail=True, methods=["post"], roles=ADMIN)
    def retry(self, request: Request, pk: int) -> Response:
        """Analyse a failed image again."""
        corrections.retry(actor_of(request), image := self.get_object())
        return self.result(image)

    @extend_schema(request=shapes.MoveImageSerializer, responses=RESULT)
    @action(detail=True, methods=["post"], roles=ADMIN)
    def move(self, request: Request, pk: int) -> Response:
        """Move a misfiled image to another case."""
        move_image(actor_of(request), image := self.get_object(), **_destination(request))
        return self.result(image)

    @extend_schema(request=shapes.SetAsideSerializer, responses={204: None})
    @action(detail=True, methods=["post"], roles=ADMIN, url_path="set-aside")
    def set_aside(self, request: Request, pk: int) -> Response:
        """Take an image out of its case."""
        set_aside(actor_of(request), self.get_object(), **validated(shapes.SetAsideSerializer, request.data))
        return Response(status=204)

    @extend_schema(responses=shapes.AsideSerializer(many=True), filters=False)
    @action(detail=False, roles=ADMIN)
    def aside(self, request: Request) -> Response:
        """The images that have been set aside, the latest first."""
        rows = origins(self.paginate_queryset(images_aside()) or [])
        record(request.user, "images_aside.listed")
        return self.get_paginated_response(shapes.AsideSerializer(rows, many=True).data)

    @extend_schema(request=shapes.MoveImageSerializer, responses=RESULT)
    @action(detail=True, methods=["post"], roles=ADMIN, url_path="bring-back")
    def bring_back(self, request: Request, pk: int) -> Response:
        """Put an image that was set aside into a case."""
        image = get_object_or_404(images_aside(), pk=pk)
        bring_back(actor_of(request), image, **_destination(request))
        return self.result(image)

    def result(self, image: Image, wait: float = 0, status: int = 200) -> Response:
        return Response(result_for(self.request, image, wait), status=status)


def _destination(request: Request) -> dict[str, Any]:
    fields = validated(shapes.MoveImageSerializer, request.data)
    case, patient_id = case_numbered(fields.pop("accession")), fields.pop("patient_id", None)
    if patient_id and not case.patient.answers_to(patient_id):
        raise Conflict(f"Case {case} belongs to another patient.", code="other_patient")
    return {"to": case, **fields}


def _upload_fields(request: Request) -> dict[str, Any]:
    """A camera with a bad setting, such as its scale, loses fields as surely as one that sends bad files."""
    try:
        return validated(shapes.UploadSerializer, request.data)
    except ValidationError as error:
        faults, sent = list(as_serializer_error(error)), cast(dict[str, Any], request.data)
        if not {"file", "accession", "non_field_errors"} & set(faults):
            note_refusal(
                actor_of(request),
                sent["accession"].strip(),
                name=sent["file"].name,
                sha256=digest_of(sent["file"]),
                reason=f"It came with a wrong or missing {', '.join(faults)}.",
                of_case="patient_id" not in faults,
            )
        raise


urlpatterns = routes(images=Images)
