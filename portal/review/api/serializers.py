"""What the review API takes and gives. `portal.review.visibility` fills in what it gives."""

from typing import Any

from rest_framework import serializers as s

from annotations.models import Cell
from annotations.review.reviewing import MAX_CELLS_AT_ONCE

LARGEST_ID = 2**63 - 1


def _whole_number(**options: Any) -> s.IntegerField:
    return s.IntegerField(min_value=0, max_value=LARGEST_ID, **options)


def _revision() -> s.IntegerField:
    text = (
        "The cell's `revision` when you saw it. If another reader has reviewed it since, the answer is 409."
    )
    return _whole_number(default=None, allow_null=True, help_text=text)


def _outline() -> s.ListField:
    return s.ListField(child=s.ListField(child=s.FloatField()), help_text="[x, y] pairs.")


class ActionSerializer(s.Serializer):
    action = s.UUIDField(help_text="An id of your choosing. Sending the same action twice does it once.")


class LabellingSerializer(ActionSerializer):
    label = s.CharField(max_length=40)  # type: ignore[assignment]


class RelabellingSerializer(LabellingSerializer):
    strict = s.BooleanField(default=False, help_text="Your own review since `revision` gives 409 too.")


class SeenCellSerializer(s.Serializer):
    id = _whole_number()
    revision = _revision()


class ReviewSerializer(RelabellingSerializer):
    cells = s.ListField(child=SeenCellSerializer(), min_length=1, max_length=MAX_CELLS_AT_ONCE)


class SingleReviewSerializer(RelabellingSerializer):
    revision = _revision()


class NewCellSerializer(LabellingSerializer):
    x = _whole_number()
    y = _whole_number()
    width = _whole_number(default=0, help_text="With `height`, makes a box around `x` and `y`.")
    height = _whole_number(default=0)


class UndoSerializer(ActionSerializer):
    undone = s.UUIDField(help_text="The `action` to take back.")


class NewLabelSerializer(s.Serializer):
    name = s.CharField(max_length=40)
    abnormal = s.BooleanField(help_text="Whether a cell with this label contradicts a negative report.")


class OffsetSerializer(s.Serializer):
    offset = s.IntegerField(min_value=0, max_value=10**9, default=0)


class WindowSerializer(s.Serializer):
    """Its source names the lookup that each edge stands for."""

    left = _whole_number(source="x__gte", required=False, help_text="In the image's pixels.")
    top = _whole_number(source="y__gte", required=False)
    right = _whole_number(source="x__lt", required=False, help_text="Cells on this edge are left out.")
    bottom = _whole_number(source="y__lt", required=False, help_text="Cells on this edge are left out.")


class CursorSerializer(s.Serializer):
    after = _whole_number(help_text="The `cursor` of the gallery or of the last answer.")


class CellPredictionSerializer(s.Serializer):
    label = s.CharField()  # type: ignore[assignment]
    abnormal = s.FloatField()
    uncertain = s.BooleanField()
    scores = s.DictField(child=s.FloatField())
    measurements = s.DictField(
        child=s.FloatField(),
        help_text="Empty, as the outlines are, if a slide's first stage cleared the cell.",
    )
    normal_ranges = s.DictField(child=s.ListField(child=s.FloatField()))
    nucleus = _outline()
    cytoplasm = _outline()


class CellOpinionSerializer(s.Serializer):
    reader = s.CharField()
    mine = s.BooleanField()
    label = s.CharField()  # type: ignore[assignment]
    settles = s.BooleanField()


class ReviewCellSerializer(s.Serializer):
    id = s.IntegerField()
    image = s.IntegerField()
    shape = s.ChoiceField(Cell.Shape.choices)
    x = s.IntegerField()
    y = s.IntegerField()
    width = s.IntegerField()
    height = s.IntegerField()
    added = s.BooleanField()
    retired = s.BooleanField()
    state = s.CharField(help_text=", ".join(Cell.State.values))
    label = s.CharField(allow_blank=True)  # type: ignore[assignment]
    revision = s.IntegerField()
    tile = s.CharField()
    prediction = CellPredictionSerializer(allow_null=True, help_text="Null in a blind read.")
    opinions = CellOpinionSerializer(many=True)


class ReviewCellsSerializer(s.Serializer):
    cells = ReviewCellSerializer(many=True)


class GalleryRowSerializer(ReviewCellsSerializer):
    key = s.CharField()
    title = s.CharField()
    total = s.IntegerField()
    exact = s.BooleanField(help_text="If false, counting stopped at `total`, and the row has more.")


class WhoseSerializer(s.Serializer):
    case = s.IntegerField()
    accession = s.CharField()
    name = s.CharField(allow_blank=True)
    patient_id = s.CharField()
    state = s.CharField()


class CaseStandingSerializer(s.Serializer):
    revision = s.IntegerField()
    facts = s.CharField(help_text="Changes when anything but the case's images does.")
    judged = s.BooleanField(help_text="Whether the model has finished, and you may see its result.")
    suggestion = s.CharField(allow_null=True)
    reason = s.CharField(allow_null=True)
    validated = s.BooleanField()


class GalleryImageSerializer(s.Serializer):
    whose = WhoseSerializer(required=False, allow_null=True, help_text="In a gallery across cases.")
    id = s.IntegerField()
    kind = s.CharField(allow_blank=True)
    name = s.CharField(allow_blank=True)
    width = s.IntegerField()
    height = s.IntegerField()
    note = s.CharField(allow_blank=True)
    status = s.CharField()
    suggestion = s.CharField(allow_null=True)
    validated = s.BooleanField()
    reason = s.CharField(allow_null=True)
    microns_per_pixel = s.FloatField(allow_null=True)
    scale_from = s.CharField(allow_null=True)
    thumbnail = s.CharField()
    tiles = s.CharField()
    tile_size = s.IntegerField()
    cell_tiles = s.CharField()
    mark = ReviewCellSerializer(allow_null=True, help_text="The label of the image as a whole.")


class GalleryStretchSerializer(ReviewCellsSerializer):
    images = GalleryImageSerializer(many=True)


class GallerySerializer(s.Serializer):
    case = CaseStandingSerializer(allow_null=True)
    rows = GalleryRowSerializer(many=True)
    to_review = s.ListField(child=s.IntegerField())
    images = GalleryImageSerializer(many=True)
    images_total = s.IntegerField(help_text="Those not listed here are in the row `images`.")
    blind = s.BooleanField()
    left_out = s.ListField(child=s.CharField(), help_text="Sentences on files that are held or were refused.")
    cursor = s.IntegerField(allow_null=True)
    stamp = s.CharField(allow_null=True)


class CaseNewsSerializer(ReviewCellsSerializer):
    others = s.ListField(child=s.CharField(), help_text="Who else has the case open.")
    cursor = s.IntegerField()
    stamp = s.CharField(help_text="When this changes, fetch the gallery again.")


class LookAlikeSerializer(s.Serializer):
    label = s.CharField()  # type: ignore[assignment]
    tile = s.CharField()
    similarity = s.FloatField()


class LabelSerializer(s.Serializer):
    name = s.CharField()
    text = s.CharField()
    short = s.CharField()
    tone = s.CharField(allow_blank=True)
    key = s.CharField(allow_null=True)
    own = s.BooleanField()
