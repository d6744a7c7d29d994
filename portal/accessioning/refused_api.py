"""/api/v1/refused-files/, and the page's button that dismisses one."""

import django_filters
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from rest_framework import mixins, serializers, viewsets

from portal.accessioning.refused_files import dismiss
from portal.accounts.models import UserRequest, actor_of
from portal.accounts.roles import POST, STAFF, allow
from portal.api.views import routes
from portal.cases.models import RefusedFile


class RefusedFileSerializer(serializers.ModelSerializer):
    class Meta:
        model = RefusedFile
        fields = ["id", "case", "name", "reason", "sender", "refused_at"]


class RefusedFileFilter(django_filters.FilterSet):
    accession = django_filters.CharFilter("case__accession", "iexact")


class RefusedFiles(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet):
    """Files that were sent for a case and refused. Delete one to say that its case lacks nothing."""

    roles = STAFF
    queryset = RefusedFile.objects.exclude(case=None)
    serializer_class = RefusedFileSerializer
    filterset_class = RefusedFileFilter
    lookup_value_converter = "int"

    def perform_destroy(self, instance: RefusedFile) -> None:
        dismiss(actor_of(self.request), instance)


@allow(POST, *STAFF)
def dismiss_page(request: UserRequest, pk: int) -> HttpResponse:
    refused = get_object_or_404(RefusedFiles.queryset, pk=pk)
    dismiss(request.user, refused)
    return redirect("case", refused.case_id)


urlpatterns = routes(**{"refused-files": RefusedFiles})
