from rest_framework import serializers as s

from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.bench.models import Objective
from portal.identifiers import validate_one_line

LARGEST_ID = 2**31 - 1


def _id(**options: object) -> s.IntegerField:
    return s.IntegerField(min_value=1, max_value=LARGEST_ID, **options)  # type: ignore[arg-type]


class AtBenchSerializer(s.Serializer):
    case = _id()
    objective = _id(default=None, allow_null=True)


class SittingSerializer(AtBenchSerializer):
    tab = s.UUIDField(help_text="An id of your choosing, the same for as long as the case stays open.")
    opening = s.BooleanField(default=False)
    take_over = s.BooleanField(default=False, help_text="Even if a colleague has a case open there.")


class BenchNewsSerializer(s.Serializer):
    revision = s.IntegerField(help_text="The case's, which rises when a picture arrives.")
    watched = s.BooleanField(help_text="Whether a folder feeds this bench.")
    watcher_is_silent = s.BooleanField()
    watcher_holds = s.IntegerField(help_text="Files that it has seen, and has yet to send.")
    unfiled = s.IntegerField(help_text="How many of its pictures wait for a reader to say whose they are.")


class CaptureSerializer(AtBenchSerializer):
    file = s.FileField()


class ViewSerializer(s.Serializer):
    file = s.FileField(help_text="The middle of the camera's picture, at full resolution.")
    microns_per_pixel = s.FloatField(
        min_value=MIN_MICRONS_PER_PIXEL, max_value=MAX_MICRONS_PER_PIXEL, default=None
    )


class HintSerializer(s.Serializer):
    hint = s.CharField(allow_null=True, help_text="Null if the view is sharp.")


class MicrometerSerializer(s.Serializer):
    file = s.FileField()
    division = s.FloatField(min_value=1, max_value=1000, help_text="Between the closest lines, in µm.")


class MeasuredSerializer(s.Serializer):
    microns_per_pixel = s.FloatField()
    pixels = s.IntegerField(help_text="The picture's width times its height.")
    basis = s.CharField()
    lines = s.ListField(
        child=s.ListField(child=s.FloatField()), help_text="A point on each, as shares of the two sides."
    )


class ObjectiveSerializer(s.ModelSerializer[Objective]):
    pixels = _id(required=False, allow_null=True)

    class Meta:
        model = Objective
        fields = ("id", "name", "microns_per_pixel", "pixels")


class FolderSerializer(s.Serializer):
    bench = s.CharField(max_length=60, help_text="Its name.")
    folder = s.CharField(max_length=300, help_text="The computer and the path, which tell it from others.")


class PulseSerializer(FolderSerializer):
    holds = s.IntegerField(min_value=0, max_value=LARGEST_ID, default=0, help_text="Files yet to be sent.")


class ClockSerializer(s.Serializer):
    now = s.FloatField(help_text="The server's clock, in seconds since 1970.")
    known_until = s.FloatField(help_text="Hold back a file that appeared later than this.")


class FolderPictureSerializer(FolderSerializer):
    file = s.FileField(allow_empty_file=True)
    name = s.CharField(max_length=255, validators=[validate_one_line])
    saved_from = s.FloatField(min_value=0, max_value=2**33, help_text="By the server's clock.")
    saved_at = s.FloatField(min_value=0, max_value=2**33, help_text="The file's own date.")
    saved_until = s.FloatField(min_value=0, max_value=2**33)
    final = s.BooleanField(help_text="Whether it has long stopped changing.")

    def validate(self, given: dict) -> dict:
        if not given["saved_from"] <= given["saved_until"]:
            raise s.ValidationError("`saved_from` must not be later than `saved_until`.")
        return given


class FiledSerializer(s.Serializer):
    outcome = s.CharField(help_text="`filed`, `unfiled` or `known`.")
