from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from portal.accounts.models import actor_of
from portal.accounts.roles import Role
from portal.status.report import status


class QueueSerializer(s.Serializer):
    name = s.CharField()
    waiting = s.IntegerField(help_text="Images or training runs that have not ended.")
    oldest = s.DateTimeField(allow_null=True)
    messages = s.IntegerField(allow_null=True, help_text="In the broker. Null if it cannot be reached.")
    workers = s.IntegerField()


class WorkerSerializer(s.Serializer):
    machine = s.CharField()
    queue = s.CharField()
    pid = s.IntegerField()
    version = s.CharField()
    state = s.CharField(help_text="idle, busy or silent.")
    busy_since = s.DateTimeField(allow_null=True)
    seen_at = s.DateTimeField()


class DiskSerializer(s.Serializer):
    machine = s.CharField()
    free = s.IntegerField(help_text="Bytes, where the data folder is.")
    size = s.IntegerField()
    low = s.BooleanField()


class CheckSerializer(s.Serializer):
    at = s.DateTimeField()
    faults = s.IntegerField(help_text="Files that were missing or damaged.")


class ServerStatusSerializer(s.Serializer):
    problems = s.ListField(child=s.CharField(), help_text="Sentences. Empty when all is well.")
    version = s.CharField()
    database = s.CharField()
    broker = s.CharField()
    broker_answers = s.BooleanField()
    storage = s.CharField()
    storage_answers = s.BooleanField()
    queues = QueueSerializer(many=True)
    workers = WorkerSerializer(many=True)
    disks = DiskSerializer(many=True)
    failed_images = s.IntegerField()
    held_images = s.IntegerField()
    retried_images = s.IntegerField(help_text="Needed more than one attempt, in the last 7 days.")
    failed_training_runs = s.IntegerField(help_text="In the last 7 days.")
    backup = CheckSerializer(allow_null=True)
    verification = CheckSerializer(allow_null=True)


class ServerStatus(APIView):
    roles = (Role.ADMIN,)

    @extend_schema(responses=ServerStatusSerializer)
    def get(self, request: Request) -> Response:
        """Queues, workers, failures and free disk, on every machine of the lab."""
        return Response(ServerStatusSerializer(status(actor_of(request))).data)


urlpatterns = [path("status/", ServerStatus.as_view(), name="api-status")]
