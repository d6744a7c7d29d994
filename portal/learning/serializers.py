from typing import Any

from rest_framework import serializers

from annotations.exchange.plans import Outcome
from annotations.learning.promotion import obstacle
from annotations.learning.snapshots import leave_out
from annotations.models import Cell, ModelVersion, Promotion, Snapshot, TrainingRun
from diagnosis import methods
from diagnosis.cases.thresholds import MISS_RATES
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.learning.training_data import LAYOUTS, MAX_UPLOAD_BYTES, blind_images


def visible_differences(run: TrainingRun, actor: object) -> list[dict[str, Any]]:
    """The cells on which the two models differ, less those of cases that this reader must read blind."""
    differing = run.comparison["differing"] if run.comparison else []
    cells = Cell.objects.filter(pk__in=[one["cell"] for one in differing]).exclude(
        image__in=blind_images(actor)
    )
    places = {cell.pk: {"image": cell.image_id, "x": cell.x, "y": cell.y} for cell in cells}
    return [one | places[one["cell"]] for one in differing if one["cell"] in places]


class ModelVersionSerializer(serializers.ModelSerializer[ModelVersion]):
    class Meta:
        model = ModelVersion
        fields = (
            "id",
            "name",
            "method",
            "origin",
            "live",
            "validated",
            "parent",
            "snapshot",
            "classes",
            "card",
            "created_at",
        )


class PromotionSerializer(serializers.ModelSerializer[Promotion]):
    class Meta:
        model = Promotion
        fields = ("id", "model", "replaced", "rollback", "reader", "reason", "created_at")


class ReasonSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(default="", allow_blank=True, max_length=2000)


class TrainingRunSerializer(serializers.ModelSerializer[TrainingRun]):
    verdict = serializers.SerializerMethodField(help_text="passed, needs_reason or blocked, once it is done.")
    method = serializers.ChoiceField(
        list(methods.TITLES),
        required=False,
        help_text="By default the live model's. A change to any but fusion-svm is always a full run.",
    )

    miss_rate = serializers.ChoiceField(
        MISS_RATES, required=False, help_text="By default the live model's, or 0.05."
    )
    model = serializers.PrimaryKeyRelatedField(
        queryset=ModelVersion.objects.all(),
        required=False,
        write_only=True,
        help_text="For a study. Default: the live one.",
    )
    study = serializers.SerializerMethodField(help_text="Of the candidate, or of the model that was studied.")

    class Meta:
        model = TrainingRun
        read_only_fields = (
            "status",
            "stage",
            "progress",
            "reason",
            "snapshot",
            "baseline",
            "candidate",
            "created_at",
            "finished_at",
        )
        fields: tuple[str, ...] = (
            "id",
            "kind",
            "method",
            "miss_rate",
            "model",
            "study",
            "verdict",
            *read_only_fields,
        )

    def get_study(self, run: TrainingRun) -> int | None:
        return run.study.pk if run.study else None

    def get_verdict(self, run: TrainingRun) -> str | None:
        return run.comparison["verdict"] if run.comparison else None


class TrainingRunDetailSerializer(TrainingRunSerializer):
    comparison = serializers.SerializerMethodField()
    obstacle = serializers.SerializerMethodField(help_text="Why it cannot be promoted, if it cannot.")

    class Meta(TrainingRunSerializer.Meta):
        fields = (*TrainingRunSerializer.Meta.fields, "obstacle", "comparison")

    def get_comparison(self, run: TrainingRun) -> dict[str, Any] | None:
        if run.comparison is None:
            return None
        return {**run.comparison, "differing": visible_differences(run, self.context["request"].user)}

    def get_obstacle(self, run: TrainingRun) -> str | None:
        return obstacle(run)


class SnapshotSerializer(serializers.ModelSerializer[Snapshot]):
    class Meta:
        model = Snapshot
        fields = read_only_fields = ("id", "sha256", "counts", "results", "patients", "created_at")

    def to_representation(self, snapshot: Snapshot) -> dict[str, Any]:
        return super().to_representation(leave_out(snapshot, blind_images(self.context["request"].user)))


class QueuedSerializer(serializers.Serializer[Any]):
    images = serializers.IntegerField()


class LayoutSerializer(serializers.Serializer[Any]):
    layout = serializers.ChoiceField(list(LAYOUTS), default="folders")


class ImportSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(help_text=f"A zip of up to {MAX_UPLOAD_BYTES // 10**6} MB.")
    microns_per_pixel = serializers.FloatField(
        default=None, allow_null=True, min_value=MIN_MICRONS_PER_PIXEL, max_value=MAX_MICRONS_PER_PIXEL
    )
    preview = serializers.BooleanField(default=False, help_text="Say what would happen, and change nothing.")
    plan = serializers.CharField(default="", allow_blank=True, help_text="A preview's, to do exactly that.")


class ImportLineSerializer(serializers.Serializer[Any]):
    file = serializers.CharField(source="path")
    outcome = serializers.ChoiceField(Outcome.choices)
    reason = serializers.CharField()
    image = serializers.IntegerField(source="image.pk", allow_null=True, help_text="Null for a new image.")
    cell = serializers.IntegerField(source="cell.pk", allow_null=True)
    shape = serializers.CharField(source="marking.shape")
    x = serializers.IntegerField(source="marking.x")
    y = serializers.IntegerField(source="marking.y")
    was = serializers.CharField(help_text="What the cell was called before.")

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"label": serializers.CharField(source="marking.label")}


class ImportedSerializer(serializers.Serializer[Any]):
    applied = serializers.BooleanField(help_text="False for a preview.")
    plan = serializers.CharField(source="fingerprint")
    images = serializers.IntegerField(help_text="New images.")
    labels = serializers.IntegerField(help_text="New and changed labels together.")
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Marks by outcome.")
    marks = ImportLineSerializer(source="lines", many=True)
    unknown_columns = serializers.ListField(child=serializers.CharField())
    unused_files = serializers.ListField(child=serializers.CharField())
    already_here = serializers.IntegerField()
    unlabelled = serializers.IntegerField()


class TallySerializer(serializers.Serializer[Any]):
    week = serializers.DateField(required=False)
    device = serializers.CharField(required=False)
    cells = serializers.IntegerField()
    agreed = serializers.IntegerField(help_text="On normal against abnormal.")
    same_class = serializers.IntegerField()
    abnormal = serializers.IntegerField()
    missed = serializers.IntegerField(help_text="Abnormal cells that the model had not flagged.")
    blind = serializers.IntegerField(help_text="Cells labelled without sight of the suggestion.")
    blind_agreed = serializers.IntegerField()


class AgreementSerializer(serializers.Serializer[Any]):
    weeks = TallySerializer(many=True)
    devices = TallySerializer(many=True)
