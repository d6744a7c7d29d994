from collections.abc import Iterable

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotations.models import Cell, Image
from portal.accounts.models import User, user_of
from portal.accounts.roles import READERS, STAFF, Role
from portal.api.views import validated
from portal.cases.models import Case
from portal.review import decisions, galleries, presence
from portal.review.api import serializers as shapes
from portal.review.labels import labels_on_offer
from portal.review.visibility import Visibility


class ReviewView(APIView):
    roles: tuple[Role, ...] = STAFF

    @property
    def user(self) -> User:
        return user_of(self.request)

    def case(self, pk: int) -> Case:
        return get_object_or_404(Case.objects.visible_to(self.user), pk=pk)

    def image(self, pk: int) -> Image:
        return get_object_or_404(Visibility(self.user).filed_images(), pk=pk)

    def cell(self, pk: int) -> Cell:
        return get_object_or_404(Cell, pk=pk, image__in=Visibility(self.user).filed_images())

    def cells(self, cells: Iterable[Cell]) -> Response:
        return Response({"cells": Visibility(self.user).cells(cells)})


class CaseGallery(ReviewView):
    @extend_schema(responses=shapes.GallerySerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The case's images and its worst cells, in ranked rows. In a blind read, one unranked row."""
        return Response(galleries.case_gallery(self.user, self.case(pk)))


class CaseGalleryRow(ReviewView):
    @extend_schema(
        operation_id="cases_gallery_row",
        parameters=[shapes.OffsetSerializer],
        responses=shapes.GalleryStretchSerializer,
    )
    def get(self, request: Request, pk: int, row: str) -> Response:
        """A further stretch of one row."""
        offset = validated(shapes.OffsetSerializer, request.query_params)["offset"]
        return Response(galleries.more_of_row(self.user, self.case(pk), row, offset))


class CasePresence(ReviewView):
    @extend_schema(request=shapes.CursorSerializer, responses=shapes.CaseNewsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Say that you have the case open, and hear who else has and what has changed."""
        case, after = self.case(pk), validated(shapes.CursorSerializer, request.data)["after"]
        presence.arrive(self.user, case)
        others = presence.others_in(self.user, [case])[case.pk]
        return Response({"others": others, **galleries.news(self.user, case, after)})

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Say that you have closed the case."""
        presence.leave(self.user, self.case(pk))
        return Response(status=204)


class TeachingQueue(ReviewView):
    roles = READERS

    @extend_schema(responses=shapes.GallerySerializer)
    def get(self, request: Request) -> Response:
        """The unreviewed cells whose labels would teach the model most."""
        return Response(galleries.teaching_gallery(self.user))


class Unsettled(ReviewView):
    roles = (Role.PATHOLOGIST,)

    @extend_schema(responses=shapes.GallerySerializer)
    def get(self, request: Request) -> Response:
        """The oldest cells that a reader was unsure of, or that readers disagree on."""
        return Response(galleries.unsettled_gallery(self.user))


class ImageCells(ReviewView, GenericAPIView[Cell]):
    write_roles = READERS
    filter_backends = ()

    @extend_schema(parameters=[shapes.WindowSerializer], responses=shapes.ReviewCellSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The cells of the image, or of a window on it, from the top down, with their reviews."""
        visibility, window = Visibility(self.user), validated(shapes.WindowSerializer, request.query_params)
        cells = visibility.cells_of(self.image(pk)).filter(**window).order_by("y", "x", "id")
        page = self.paginate_queryset(cells.with_predictions())
        return self.get_paginated_response(visibility.cells(page or []))

    @extend_schema(request=shapes.NewCellSerializer, responses=shapes.ReviewCellsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Add a missed cell, or box a clump or an organism. A nucleus that is a cell already is labelled."""
        given = validated(shapes.NewCellSerializer, request.data)
        return self.cells([decisions.add_cell(self.user, image=self.image(pk), **given)])


class ImageLabel(ReviewView):
    roles = READERS

    @extend_schema(request=shapes.SingleReviewSerializer, responses=shapes.ReviewCellsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Label the image as a whole."""
        given = validated(shapes.SingleReviewSerializer, request.data)
        return self.cells([decisions.label_image(self.user, image=self.image(pk), **given)])


class CellDetail(ReviewView):
    @extend_schema(responses=shapes.ReviewCellSerializer)
    def get(self, request: Request, pk: int) -> Response:
        if not (seen := Visibility(self.user).cells([self.cell(pk)])):
            raise Http404("No Cell matches the given query.")
        return Response(seen[0])


class SimilarCells(ReviewView):
    @extend_schema(responses=shapes.LookAlikeSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The most similar confirmed cells of other patients."""
        return Response(galleries.look_alikes(self.user, self.cell(pk)))


class MeasureCell(ReviewView):
    @extend_schema(request=None, responses={202: None})
    def post(self, request: Request, pk: int) -> Response:
        """Have a worker outline, measure and score a cell that a slide's first stage has cleared."""
        decisions.ask_to_measure(self.user, self.cell(pk))
        return Response(status=202)


class SettleCell(ReviewView):
    roles = (Role.PATHOLOGIST,)

    @extend_schema(request=shapes.SingleReviewSerializer, responses=shapes.ReviewCellsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Give a cell its last word, in place of the opinions so far."""
        given = validated(shapes.SingleReviewSerializer, request.data)
        return self.cells([decisions.settle(self.user, cell=self.cell(pk), **given)])


class Reviews(ReviewView):
    roles = READERS

    @extend_schema(request=shapes.ReviewSerializer, responses=shapes.ReviewCellsSerializer)
    def post(self, request: Request) -> Response:
        """Give cells one label: all of them, or none."""
        given = validated(shapes.ReviewSerializer, request.data)
        given["cells"] = {cell["id"]: cell["revision"] for cell in given["cells"]}
        return self.cells(decisions.label_cells(self.user, **given))


class Undo(ReviewView):
    roles = READERS

    @extend_schema(request=shapes.UndoSerializer, responses=shapes.ReviewCellsSerializer)
    def post(self, request: Request) -> Response:
        """Take back one of your own actions. Both stay on record."""
        return self.cells(decisions.undo(self.user, **validated(shapes.UndoSerializer, request.data)))


class Labels(ReviewView):
    write_roles = (Role.ADMIN, Role.PATHOLOGIST)

    @extend_schema(responses=shapes.LabelSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response(labels_on_offer())

    @extend_schema(request=shapes.NewLabelSerializer, responses={201: shapes.LabelSerializer})
    def post(self, request: Request) -> Response:
        """Add a label of the lab's own, such as a glandular cell or an organism."""
        added = decisions.add_label(self.user, **validated(shapes.NewLabelSerializer, request.data))
        return Response(next(label for label in labels_on_offer() if label["name"] == added.name), status=201)
