"""What the Bench page and the folder watcher call."""

from datetime import UTC, datetime
from typing import IO, Any

import numpy as np
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from diagnosis.imaging.micrometer import FEWEST_LINES, find_ruler
from diagnosis.imaging.reading import count_pixels, decode
from diagnosis.results import Pixels
from portal.accounts.models import actor_of, user_of
from portal.accounts.roles import EVERYONE, READERS, Role
from portal.api.views import validated
from portal.bench import benches, pictures, sittings
from portal.bench import serializers as shapes
from portal.bench.focus import focus_hint
from portal.bench.models import Bench, Objective
from portal.cases.models import Case
from portal.intake.answers import check_length, result_for
from portal.intake.serializers import ImageResultSerializer, WaitSerializer
from portal.intake.submitting import refusing_unreadable
from portal.refusals import Refused, TooLarge
from portal.server.decoding import turn_to_decode

LARGEST_VIEW, LARGEST_MICROMETER = 2_000_000, 30_000_000  # pixels


def _upload(shape: Any) -> dict[str, Any]:
    return {"multipart/form-data": shape}


@extend_schema(tags=["bench"])
class BenchView(APIView):
    roles: tuple[Role, ...] = READERS

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        check_length(request)
        super().initial(request, *args, **kwargs)

    def at_bench(self, shape: Any) -> tuple[Bench, dict[str, Any]]:
        bench, given = get_object_or_404(Bench, pk=self.kwargs["pk"]), validated(shape, self.request.data)
        given["case"] = get_object_or_404(Case.objects.visible_to(self.request.user), pk=given["case"])
        given["objective"] = bench.objectives.filter(pk=given["objective"]).first()
        return bench, given


class Sitting(BenchView):
    @extend_schema(request=shapes.SittingSerializer, responses=shapes.BenchNewsSerializer)
    def put(self, request: Request, pk: int) -> Response:
        """Say which case is open at this bench. Repeat it every few seconds for as long as that holds."""
        bench, given = self.at_bench(shapes.SittingSerializer)
        sittings.sit(user_of(request), bench, **given)
        news = {"watched": bool(bench.watched), "unfiled": bench.unfiled.count()}
        news |= {"watcher_is_silent": bench.watcher_is_silent, "watcher_holds": bench.watcher_holds}
        return Response(news | {"revision": given["case"].revision})


class Leave(BenchView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int, tab: str) -> Response:
        """Say that the case is no longer open there."""
        sittings.leave(user_of(request), bench=get_object_or_404(Bench, pk=pk), tab=tab)
        return Response(status=204)


class Captures(BenchView):
    @extend_schema(
        parameters=[WaitSerializer],
        request=_upload(shapes.CaptureSerializer),
        responses=ImageResultSerializer,
    )
    def post(self, request: Request, pk: int) -> Response:
        """Add a picture to a case, at its objective's scale."""
        wait = validated(WaitSerializer, request.query_params)["wait"]
        _, given = self.at_bench(shapes.CaptureSerializer)
        name = f"{given['objective'] or 'Field'} at {timezone.localtime():%H.%M.%S}"
        captured = pictures.capture(user_of(request), name=name, **given)
        return Response(result_for(request, captured.image, wait))


class Focus(BenchView):
    @extend_schema(request=_upload(shapes.ViewSerializer), responses=shapes.HintSerializer)
    def post(self, request: Request) -> Response:
        """Whether the model could judge this view. Nothing is stored."""
        given = validated(shapes.ViewSerializer, request.data)
        return Response(
            {"hint": focus_hint(_pixels(given["file"], LARGEST_VIEW), given["microns_per_pixel"])}
        )


class Micrometer(BenchView):
    @extend_schema(request=_upload(shapes.MicrometerSerializer), responses=shapes.MeasuredSerializer)
    def post(self, request: Request) -> Response:
        """Measure the scale on a picture of a stage micrometer. Nothing is stored."""
        given = validated(shapes.MicrometerSerializer, request.data)
        pixels = _pixels(given["file"], LARGEST_MICROMETER)
        with turn_to_decode(pixels.size):
            ruler = find_ruler(pixels)
        if ruler is None:
            raise Refused(
                f"No row of {FEWEST_LINES} evenly spaced lines was found. Centre the micrometer and focus."
            )
        height, width = pixels.shape[:2]
        measured = {
            "microns_per_pixel": round(given["division"] / ruler.pixels_apart, 4),
            "pixels": width * height,
            "basis": f"{len(ruler.lines)} lines, {given['division']:g} µm apart",
            "lines": [(x / width, y / height) for x, y in ruler.lines],
        }
        return Response(measured)


class FieldScale(BenchView):
    @extend_schema(responses=shapes.MeasuredSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Estimate the scale from the fields just captured with this objective. Nothing is stored."""
        scale, pixels, fields = benches.scale_from_fields(get_object_or_404(Objective, pk=pk))
        basis = f"the cells of {fields} fields"
        return Response({"microns_per_pixel": scale, "pixels": pixels, "basis": basis, "lines": []})


class ObjectiveDetail(BenchView):
    serializer_class = shapes.ObjectiveSerializer

    def patch(self, request: Request, pk: int) -> Response:
        """Save an objective's scale, for the pictures that are taken from now on."""
        bench = get_object_or_404(Objective, pk=pk).bench
        given = self.serializer_class(data=request.data, partial=True)
        given.is_valid(raise_exception=True)
        saved = benches.save_objective(user_of(request), bench, pk, **given.validated_data)
        return Response(self.serializer_class(saved).data)


class FolderClock(BenchView):
    roles = EVERYONE

    @extend_schema(request=shapes.PulseSerializer, responses=shapes.ClockSerializer)
    def post(self, request: Request) -> Response:
        """Say that a folder is being watched for a bench, and read the server's clock."""
        given = validated(shapes.PulseSerializer, request.data)
        bench = pictures.watched_bench(actor_of(request), given["bench"], given["folder"])
        Bench.objects.filter(pk=bench.pk).update(
            watcher_heard_at=timezone.now(), watcher_holds=given["holds"]
        )
        known = sittings.known_until(bench)
        return Response({"now": timezone.now().timestamp(), "known_until": known.timestamp()})


class FolderPictures(BenchView):
    roles = EVERYONE

    @extend_schema(request=_upload(shapes.FolderPictureSerializer), responses=shapes.FiledSerializer)
    def post(self, request: Request) -> Response:
        """File a picture under the case that was open when it was saved. If that is in doubt, it waits."""
        given = validated(shapes.FolderPictureSerializer, request.data)
        bench = pictures.watched_bench(actor_of(request), given.pop("bench"), given.pop("folder"))
        given |= {
            name: datetime.fromtimestamp(given[name], UTC) for name in given if name.startswith("saved")
        }
        return Response({"outcome": pictures.take_from_folder(actor_of(request), bench, **given)})


def _pixels(file: IO[bytes], most: int) -> Pixels:
    if (size := count_pixels(file)) > most:
        raise TooLarge(f"The picture has more than {most // 1_000_000} megapixels.")
    file.seek(0)
    with refusing_unreadable(), turn_to_decode(size):
        return np.asarray(decode(file.read()).image)


urlpatterns = [
    path("benches/<int:pk>/sitting/", Sitting.as_view(), name="api-sitting"),
    path("benches/<int:pk>/sitting/<uuid:tab>/", Leave.as_view(), name="api-leave-bench"),
    path("benches/<int:pk>/captures/", Captures.as_view(), name="api-captures"),
    path("benches/focus/", Focus.as_view(), name="api-focus"),
    path("benches/micrometer/", Micrometer.as_view(), name="api-micrometer"),
    path("benches/folder/", FolderClock.as_view(), name="api-folder-clock"),
    path("benches/folder/pictures/", FolderPictures.as_view(), name="api-folder-pictures"),
    path("objectives/<int:pk>/", ObjectiveDetail.as_view(), name="api-objective"),
    path("objectives/<int:pk>/field-scale/", FieldScale.as_view(), name="api-field-scale"),
]
