"""/api/v1/dashboard/"""

from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import user_of
from portal.accounts.roles import STAFF
from portal.quality.asked_period import PeriodSerializer, period_in
from portal.quality.figures import figures


class Dashboard(APIView):
    roles = STAFF

    @extend_schema(parameters=[PeriodSerializer], responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The backlog now, and the quality report's figures for a year or a range of dates."""
        return Response(figures(user_of(request), period_in(request.query_params)).as_json())


urlpatterns = [path("dashboard/", Dashboard.as_view(), name="api-dashboard")]
