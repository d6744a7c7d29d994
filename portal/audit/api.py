from django.db.models import QuerySet
from rest_framework import mixins, serializers, viewsets

from portal.accounts.roles import Role
from portal.api.views import routes
from portal.audit.models import Event
from portal.audit.search import EventFilter, readable_events


class EventSerializer(serializers.ModelSerializer):
    case = serializers.IntegerField(source="case_id", allow_null=True)
    patient = serializers.IntegerField(source="patient_id", allow_null=True)

    class Meta:
        model = Event
        fields = [
            *("id", "at", "actor", "user", "device", "action"),
            *("target_type", "target_id", "case", "patient", "details"),
        ]


class Events(mixins.ListModelMixin, viewsets.GenericViewSet):
    """The audit trail, newest first. It leaves out the cases that you are reading blind."""

    roles = (Role.ADMIN,)
    queryset = Event.objects.none()
    serializer_class = EventSerializer
    filterset_class = EventFilter

    def get_queryset(self) -> QuerySet[Event]:
        return readable_events(self.request.user)


urlpatterns = routes(audit=Events)
