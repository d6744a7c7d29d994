"""/api/v1/archive/"""

from collections import Counter
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, parsers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.exchange.sources import files_of, path_in
from portal.accessioning.case_list.columns import MAX_BYTES
from portal.accounts.models import actor_of
from portal.accounts.roles import STAFF, TRAINERS
from portal.api.views import routes, validated
from portal.archive import importing
from portal.archive.reading import Archive, Entry, read_archive
from portal.audit.trail import record
from portal.cases.models import Case
from portal.intake.answers import check_length
from portal.intake.submitting import submit
from portal.refusals import Refused


class ArchiveCaseSerializer(serializers.ModelSerializer[Case]):
    result = serializers.CharField(source="known_result")

    class Meta:
        model = Case
        fields = ("id", "accession", "patient", "result", "histology", "image_count", "queued_count")


class ArchiveUploadSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(
        help_text="A zip of the archive, or with `paths` its table of results alone."
    )
    paths = serializers.FileField(required=False, help_text="The archive's paths, one to a line, in UTF-8.")
    use = serializers.ChoiceField(list(importing.USES), default=importing.HALVES)
    preview = serializers.BooleanField(default=False, help_text="Say what would happen, and change nothing.")


class ArchiveEntrySerializer(serializers.Serializer[Any]):
    accession = serializers.CharField()
    line = serializers.IntegerField(allow_null=True)
    result = serializers.CharField()
    outcome = serializers.CharField()
    problems = serializers.ListField(child=serializers.CharField(), help_text="Any leaves the case out.")
    files = serializers.ListField(child=serializers.CharField())
    send_with = serializers.SerializerMethodField(help_text="The fields for sending each file as an image.")

    def get_send_with(self, entry: Entry) -> dict[str, Any]:
        return {name: value for name, value in importing.details_of(entry).items() if value}


class ArchiveAnswerSerializer(serializers.Serializer[Any]):
    imported = serializers.BooleanField()
    results = serializers.DictField(child=serializers.IntegerField(), help_text="Usable cases by result.")
    cases = ArchiveEntrySerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())
    bad_files = serializers.ListField(child=serializers.CharField())


class ArchiveProgressSerializer(serializers.Serializer[Any]):
    cases = serializers.IntegerField()
    images = serializers.IntegerField()
    waiting = serializers.IntegerField(help_text="Images that have not been analysed yet.")


class ArchiveCases(mixins.ListModelMixin, viewsets.GenericViewSet[Case]):
    """Old cases with known results. They are in no worklist, feed or quality report."""

    roles = STAFF
    write_roles = TRAINERS
    queryset = Case.objects.none()
    serializer_class = ArchiveCaseSerializer
    parser_classes = (parsers.MultiPartParser,)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        check_length(request)
        super().initial(request, *args, **kwargs)

    def get_queryset(self) -> QuerySet[Case]:
        record(self.request.user, "cases.listed")
        return importing.archive_cases()

    @extend_schema(request=ArchiveUploadSerializer, responses=ArchiveAnswerSerializer)
    def create(self, request: Request) -> Response:
        """Bring in an archive. With `paths`, only the cases are opened: then send each file to /images/."""
        actor, given = actor_of(request), validated(ArchiveUploadSerializer, request.data)
        files = {} if "paths" in given else files_of(given["file"])
        archive = (
            _listed(given["file"], given["paths"])
            if "paths" in given
            else read_archive(files, lambda path: files[path]())
        )
        importing.open_cases(actor, archive, use=given["use"], preview=given["preview"])
        bad = []
        if files and not given["preview"]:
            bad = importing.send_files(
                archive, lambda path, details: submit(actor, data=files[path](), **details)
            )
        answer = {
            "imported": not given["preview"],
            "results": Counter(entry.result for entry in archive.usable),
            "cases": archive.entries,
            "notes": archive.notes,
            "bad_files": bad,
        }
        return Response(ArchiveAnswerSerializer(answer).data)

    @extend_schema(responses=ArchiveProgressSerializer)
    @action(detail=False)
    def progress(self, request: Request) -> Response:
        """How many of the archive's images still wait for their analysis."""
        return Response(importing.progress_of_archive())


def _listed(table: UploadedFile, paths: UploadedFile) -> Archive:
    try:
        lines = paths.read().decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise Refused("The list of paths is not in UTF-8.") from error
    return read_archive(map(path_in, lines), lambda _: table.read(MAX_BYTES + 1))


urlpatterns = routes(archive=ArchiveCases)
