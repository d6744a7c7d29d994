from rest_framework import serializers

from annotations.models import Analysis, Image
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL

MAX_WAIT_SECONDS = 300


class ScaleField(serializers.FloatField):
    def __init__(self, required: bool) -> None:
        super().__init__(
            min_value=MIN_MICRONS_PER_PIXEL,
            max_value=MAX_MICRONS_PER_PIXEL,
            required=required,
            allow_null=not required,
        )


class WaitSerializer(serializers.Serializer):
    wait = serializers.FloatField(
        min_value=0,
        default=0,
        help_text=f"Seconds to wait for the result. It waits {MAX_WAIT_SECONDS} at most.",
    )


class UploadSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    accession = serializers.CharField(max_length=100)
    patient_id = serializers.CharField(max_length=100)
    issuer = serializers.CharField(
        max_length=100, required=False, allow_blank=True, help_text="Default: the device's."
    )
    slide = serializers.CharField(max_length=100, required=False, allow_blank=True, help_text="Default: 1.")
    microns_per_pixel = ScaleField(required=False)
    kind = serializers.ChoiceField(
        ["cell", "field", "slide"],
        required=False,
        allow_blank=True,
        help_text="Inferred if absent. Whole slides are refused for now.",
    )


class ScaleSerializer(serializers.Serializer):
    microns_per_pixel = ScaleField(required=True)


class SetAsideSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=1000)


class MoveImageSerializer(SetAsideSerializer):
    accession = serializers.CharField(max_length=100, help_text="The case that the image belongs to.")
    slide = serializers.CharField(max_length=100, default="", allow_blank=True)


class ImageRowSerializer(serializers.ModelSerializer):
    case = serializers.IntegerField(source="slide.case_link.case_id")
    slide = serializers.CharField(source="slide.case_link.name")
    status = serializers.ChoiceField(Analysis.Status.choices)

    class Meta:
        model = Image
        fields = ["id", "case", "slide", "name", "status", "held", "sha256", "created_at"]


class ScoredCellSerializer(serializers.Serializer):
    x = serializers.IntegerField()
    y = serializers.IntegerField()
    label = serializers.CharField()  # type: ignore[assignment]  # Field has a `label` too.
    abnormal = serializers.FloatField()
    uncertain = serializers.BooleanField()
    scores = serializers.DictField(child=serializers.FloatField())


class ImageResultSerializer(ImageRowSerializer):
    """What the model made of an image. To someone who reads its case blind, it shows no findings."""

    reason = serializers.CharField(allow_null=True, help_text="A sentence, whenever there is no suggestion.")
    model = serializers.CharField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    scale_from = serializers.ChoiceField(Image.ScaleFrom.values, allow_null=True)
    suggestion = serializers.CharField(allow_null=True, help_text="NILM, ASC-US, LSIL, ASC-H, HSIL or SCC.")
    abnormal = serializers.FloatField(allow_null=True, help_text="The image's score for ranking, 0 to 1.")
    note = serializers.CharField(
        allow_null=True, help_text="How the file was read, such as which focal plane."
    )
    cells = ScoredCellSerializer(many=True)

    class Meta(ImageRowSerializer.Meta):
        fields = [
            *ImageRowSerializer.Meta.fields,
            *("reason", "model", "seconds", "width", "height", "microns_per_pixel", "scale_from"),
            *("suggestion", "abnormal", "note", "cells"),
        ]
