from rest_framework import serializers

from annotations.models import Analysis, Image
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from diagnosis.slides.regions import FAULTS
from portal.identifiers import validate_identifier
from portal.intake.models import Upload

MAX_WAIT_SECONDS = 300


class ScaleField(serializers.FloatField):
    def __init__(self, required: bool) -> None:
        super().__init__(
            min_value=MIN_MICRONS_PER_PIXEL,
            max_value=MAX_MICRONS_PER_PIXEL,
            required=required,
            allow_null=True,
        )


class WaitSerializer(serializers.Serializer):
    wait = serializers.FloatField(
        min_value=0,
        default=0,
        help_text=f"Seconds to wait for the result. It waits {MAX_WAIT_SECONDS} at most.",
    )


class DetailsSerializer(serializers.Serializer):
    accession = serializers.CharField(max_length=100)
    patient_id = serializers.CharField(max_length=100)
    issuer = serializers.CharField(
        max_length=100, required=False, allow_blank=True, help_text="Default: the device's."
    )
    slide = serializers.CharField(
        max_length=100,
        required=False,
        allow_blank=True,
        validators=[validate_identifier],
        help_text="Default: 1.",
    )
    microns_per_pixel = ScaleField(required=False)
    kind = serializers.ChoiceField(
        Image.Kind.choices, required=False, allow_blank=True, help_text="Inferred if absent."
    )
    archive = serializers.BooleanField(required=False, help_text="For a case that /archive/ has opened.")


class UploadSerializer(DetailsSerializer):
    file = serializers.FileField(allow_empty_file=True)


class StartUploadSerializer(DetailsSerializer):
    name = serializers.CharField(max_length=255)
    size = serializers.IntegerField(min_value=1, help_text="In bytes.")
    key = serializers.CharField(
        max_length=200,
        required=False,
        help_text="Changes whenever the file does, as its time of change would.",
    )
    sha256 = serializers.RegexField("^[0-9a-fA-F]{64}$", required=False, help_text="Checked at the end.")


class PieceSerializer(serializers.Serializer):
    offset = serializers.IntegerField(min_value=0, help_text="Where in the file the piece starts.")
    piece = serializers.FileField()


class UploadStateSerializer(serializers.ModelSerializer):
    details = DetailsSerializer()

    class Meta:
        model = Upload
        fields = ["id", "name", "size", "key", "received", "details", "image"]


class ScaleSerializer(serializers.Serializer):
    microns_per_pixel = ScaleField(required=True)


class SetAsideSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=1000)


class MoveImageSerializer(SetAsideSerializer):
    accession = serializers.CharField(max_length=100, help_text="The case that the image belongs to.")
    slide = serializers.CharField(max_length=100, default="", allow_blank=True)
    patient_id = serializers.CharField(
        max_length=100, required=False, help_text="Guards against a typo: 409 if the case is not hers."
    )


class AsideSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="image.pk")
    name = serializers.CharField(source="image.name")
    case = serializers.IntegerField(source="case.pk", help_text="The case that it was in.")
    accession = serializers.CharField(source="case.accession")
    reason = serializers.CharField()
    by = serializers.CharField()
    at = serializers.DateTimeField()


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


class SlideFiguresSerializer(serializers.Serializer):
    regions = serializers.IntegerField(help_text="0 until a worker has planned the slide.")
    regions_done = serializers.IntegerField(help_text="With those that failed.")
    regions_failed = serializers.IntegerField()
    squamous_cells = serializers.IntegerField(help_text="Counted in the readable areas.")
    unreadable_share = serializers.FloatField(help_text="Of the stained surface, 0 to 1.")


class AreaSerializer(serializers.Serializer):
    left = serializers.IntegerField()
    top = serializers.IntegerField()
    width = serializers.IntegerField()
    height = serializers.IntegerField()


class UnreadableAreaSerializer(AreaSerializer):
    fault = serializers.ChoiceField(list(FAULTS.items()))


class SuspiciousAreaSerializer(AreaSerializer):
    high_grade = serializers.BooleanField()
    cells = serializers.IntegerField(help_text="How many look abnormal on good evidence.")
    x = serializers.IntegerField(help_text="The worst one's place.")
    y = serializers.IntegerField()


class SlideMapSerializer(SlideFiguresSerializer):
    waiting = AreaSerializer(many=True)
    unreadable = UnreadableAreaSerializer(many=True)
    suspicious = SuspiciousAreaSerializer(many=True, help_text="The worst, in order.")
    suspicious_areas = serializers.IntegerField(allow_null=True, help_text="In all. Null if read blind.")


class ImageResultSerializer(ImageRowSerializer):
    """What the model made of an image. To someone who reads its case blind, it shows no findings."""

    reason = serializers.CharField(allow_null=True, help_text="A sentence, whenever there is no suggestion.")
    model = serializers.CharField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    scale_from = serializers.ChoiceField(Image.ScaleFrom.values, allow_null=True)
    suggestion = serializers.CharField(allow_null=True, help_text="NILM, ASC-US, LSIL, ASC-H, HSIL or SCC.")
    abnormal = serializers.FloatField(allow_null=True, help_text="The image's score for ranking, 0 to 1.")
    validated = serializers.BooleanField(help_text="Whether this lab has signed a study of the model.")
    note = serializers.CharField(
        allow_null=True, help_text="How the file was read, such as which focal plane."
    )
    whole_slide = SlideFiguresSerializer(allow_null=True, help_text="Null for a field or a cell.")
    cells = ScoredCellSerializer(many=True, help_text="Empty for a whole slide.")
    cells_url = serializers.CharField(help_text="The same cells in pages, for a whole slide too.")

    class Meta(ImageRowSerializer.Meta):
        fields = [
            *ImageRowSerializer.Meta.fields,
            *("reason", "model", "seconds", "width", "height", "microns_per_pixel", "scale_from"),
            *("suggestion", "validated", "abnormal", "note", "whole_slide", "cells", "cells_url"),
        ]
