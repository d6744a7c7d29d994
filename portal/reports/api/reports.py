"""Signed reports, the feed that a LIS polls, and look-backs."""

from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accounts.models import user_of
from portal.accounts.roles import READERS, STAFF, Role
from portal.api.views import validated
from portal.audit.trail import record
from portal.reports.api import serializers
from portal.reports.blinding import readable_reports
from portal.reports.feed import reports_after
from portal.reports.lookback import close_look_back, look_backs_for, readable_look_backs
from portal.reports.models import LookBack, Report, ReportQuerySet


class FhirRenderer(JSONRenderer):
    media_type = "application/fhir+json"


class PdfRenderer(JSONRenderer):
    """Lets a client ask for application/pdf. The file itself needs no rendering, and errors stay JSON."""

    media_type = "application/pdf"

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        renderer_context["response"]["Content-Type"] = "application/json"
        return bytes(super().render(data))


class ReportFilter(filters.FilterSet):
    accession = filters.CharFilter("case__accession", "iexact")
    patient_id = filters.CharFilter("patient__identifier")
    issuer = filters.CharFilter("patient__issuer", "iexact")
    signed_from = filters.IsoDateTimeFilter("signed_at", "gte")
    signed_before = filters.IsoDateTimeFilter("signed_at", "lt")
    current = filters.BooleanFilter(method="by_currency", help_text="Whether no amendment has replaced it.")

    class Meta:
        model = Report
        fields = ("case", "patient", "result")

    def by_currency(self, reports: ReportQuerySet, name: str, current: bool) -> ReportQuerySet:
        return reports.current() if current else reports.exclude(pk__in=Report.objects.current())


class Reports(viewsets.ReadOnlyModelViewSet[Report]):
    """Every signed version, newest first. To poll for new ones, use the feed."""

    roles = (*STAFF, Role.LIS)
    queryset = Report.objects.none()
    serializer_class = serializers.ReportSerializer
    filterset_class = ReportFilter
    lookup_value_regex = "[0-9]+"

    def get_queryset(self) -> ReportQuerySet:
        return readable_reports(self.request.user)

    def paginate_queryset(self, queryset: Any) -> Any:
        page = super().paginate_queryset(queryset.defer("fhir"))
        if page:
            record(self.request.user, "reports.listed", reports=[report.pk for report in page])
        return page

    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        report = self.get_object()
        record(request.user, "report.viewed", report)
        return Response(self.get_serializer(report).data)

    @extend_schema(parameters=[serializers.FeedQuerySerializer], responses=serializers.FeedSerializer)
    @action(detail=False, filter_backends=[], pagination_class=None)
    def feed(self, request: Request) -> Response:
        """What was signed or amended after a cursor, oldest first. It never skips a report."""
        after, limit = validated(serializers.FeedQuerySerializer, request.query_params).values()
        found = reports_after(request.user, after, limit + 1)
        reports = found[:limit]
        if reports:
            record(request.user, "reports.listed", reports=[report.pk for report in reports])
        page = {
            "results": reports,
            "cursor": reports[-1].sequence if reports else after,
            "more": len(found) > limit,
        }
        return Response(serializers.FeedSerializer(page, context={"request": request}).data)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True, renderer_classes=[FhirRenderer, JSONRenderer])
    def fhir(self, request: Request, pk: str) -> Response:
        """The report as a FHIR R4 bundle, whose first entry is the DiagnosticReport."""
        report = self.get_object()
        record(request.user, "report.exported", report, format="fhir")
        return Response(report.fhir)

    @extend_schema(responses={(200, "application/pdf"): OpenApiTypes.BINARY})
    @action(detail=True, renderer_classes=[JSONRenderer, PdfRenderer])
    def pdf(self, request: Request, pk: str) -> FileResponse:
        """The PDF that was made at signing."""
        report = self.get_object()
        record(request.user, "report.exported", report, format="pdf")
        return FileResponse(report.pdf.open("rb"), filename=f"report-{report.case_id}-v{report.version}.pdf")


class LookBackFilter(filters.FilterSet):
    open = filters.BooleanFilter("closed_at", "isnull")


@extend_schema(tags=["sign-out"])
class LookBacks(viewsets.ReadOnlyModelViewSet[LookBack]):
    """Earlier negatives of patients who now have HSIL or worse."""

    roles, write_roles = READERS, (Role.PATHOLOGIST,)
    queryset = LookBack.objects.none()
    serializer_class = serializers.LookBackSerializer
    filterset_class = LookBackFilter
    lookup_value_regex = "[0-9]+"

    def get_queryset(self) -> QuerySet[LookBack]:
        return (readable_look_backs if self.action == "close" else look_backs_for)(self.request.user)

    @action(detail=True, methods=["post"])
    def close(self, request: Request, pk: str) -> Response:
        """Record what the second look found."""
        look_back, given = self.get_object(), validated(serializers.LookBackSerializer, request.data)
        closed = close_look_back(user_of(request), look_back, **given)
        return Response(self.get_serializer(closed).data)
