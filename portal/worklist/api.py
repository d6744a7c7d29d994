"""/api/v1/worklist/"""

from typing import Any

from django.http import Http404
from django.urls import path
from rest_framework.exceptions import ValidationError
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from portal.accessioning.serializers import CaseSerializer
from portal.accounts.models import user_of
from portal.accounts.roles import STAFF
from portal.api.paging import LongPages
from portal.audit.trail import record
from portal.cases.models import Case
from portal.worklist.filters import WorklistFilter
from portal.worklist.listing import Listing
from portal.worklist.queues import queues_of


class Worklist(ListAPIView[Case]):
    """A queue, most suspicious first: open, mine, unassigned, urgent, rescreen, sign, signed or all."""

    roles = STAFF
    queryset = Case.objects.none()
    serializer_class = CaseSerializer
    filterset_class = WorklistFilter
    pagination_class = LongPages

    def filter_queryset(self, queryset: Any) -> Any:
        user = user_of(self.request)
        found = WorklistFilter(self.request.query_params, Case.objects.visible_to(user), request=self.request)
        for queue in queues_of(user):
            if queue.key == self.kwargs["queue"]:
                if not found.is_valid():
                    raise ValidationError(found.errors)
                return Listing(found.worklist(), queue)
        raise Http404("Your roles have no such queue.")

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "may_see_findings": lambda case: not case.blind}

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        response = super().list(request, *args, **kwargs)
        record(request.user, "cases.listed", ids=[row["id"] for row in response.data["results"]])
        return response


urlpatterns = [path("worklist/<slug:queue>/", Worklist.as_view(), name="api-worklist")]
