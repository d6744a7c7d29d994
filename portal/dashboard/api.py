from dataclasses import asdict
from typing import cast

from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import UserRequest
from portal.accounts.roles import STAFF
from portal.dashboard.views import YearSerializer, figures_for


class Dashboard(APIView):
    roles = STAFF

    @extend_schema(parameters=[YearSerializer], responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The backlog now, and a year's turnaround, results and readers."""
        return Response(asdict(figures_for(cast(UserRequest, request))))


urlpatterns = [path("dashboard/", Dashboard.as_view(), name="api-dashboard")]
