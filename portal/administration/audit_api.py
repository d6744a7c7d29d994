from functools import cached_property

from django.db.models import QuerySet
from rest_framework import mixins, serializers, viewsets

from portal.accounts.roles import Role
from portal.administration.audit_names import Names
from portal.administration.audit_search import EventFilter, readable_events
from portal.api.views import routes
from portal.audit.models import Event


class EventSerializer(serializers.ModelSerializer):
    case = serializers.IntegerField(source="case_id", allow_null=True)
    patient = serializers.IntegerField(source="patient_id", allow_null=True)
    target = serializers.SerializerMethodField(help_text="The target's present name, for people.")

    class Meta:
        model = Event
        fields = [
            *("id", "at", "actor", "user", "device", "action"),
            *("target_type", "target_id", "target", "case", "patient", "details"),
        ]

    def get_target(self, event: Event) -> str:
        return self.names.target(event)

    @cached_property
    def names(self) -> Names:
        return Names(self.root.instance or ())


class Events(mixins.ListModelMixin, viewsets.GenericViewSet):
    """The audit trail, newest first. It leaves out the cases that you are reading blind."""

    roles = (Role.ADMIN,)
    queryset = Event.objects.none()
    serializer_class = EventSerializer
    filterset_class = EventFilter

    def get_queryset(self) -> QuerySet[Event]:
        return readable_events(self.request.user)


urlpatterns = routes(audit=Events)
