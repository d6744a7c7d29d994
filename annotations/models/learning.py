from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models.bases import AddedOnly
from diagnosis import methods


class Split(models.TextChoices):
    TRAINING = "training"
    VALIDATION = "validation"


class Subject(AddedOnly):
    """The side of the split that a patient is on, for good."""

    key = models.UUIDField(primary_key=True)
    split = models.CharField(max_length=10, choices=Split)
    stratum = models.CharField(max_length=10, help_text="Her gravest kind of cell when she was assigned.")

    def __str__(self) -> str:
        return str(self.key)


class MergedSubject(models.Model):
    """A key that is no longer used, since it proved to be the same patient as another."""

    key = models.UUIDField(primary_key=True)
    into = models.UUIDField(db_index=True)

    def __str__(self) -> str:
        return str(self.key)


class OptOut(models.Model):
    """A patient whose images and results may neither teach nor validate a model."""

    key = models.UUIDField(primary_key=True)

    def __str__(self) -> str:
        return str(self.key)


class Traineeship(models.Model):
    """A spell in which a reader's labels do not train."""

    reader = models.PositiveBigIntegerField()
    began_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Traineeship of reader {self.reader}"


class Snapshot(AddedOnly):
    sha256 = models.CharField(max_length=64, unique=True)
    remaining_sha256 = models.CharField(
        max_length=64,
        blank=True,
        default="",
        db_default="",
        help_text="Of what is left, once a patient has been erased.",
    )
    counts = models.JSONField(help_text="Cells by split, then by label.")
    patients = models.JSONField(help_text="Patients by split.")
    results = models.JSONField(default=dict, help_text="Cases by split, then by result.")
    last_review = models.PositiveBigIntegerField(help_text="The newest review when it was taken.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-id",)

    @property
    def sizes(self) -> dict[str, int]:
        return {split: sum(labels.values()) for split, labels in self.counts.items()}

    @property
    def case_sizes(self) -> dict[str, int]:
        return {split: sum(self.results.get(split, {}).values()) for split in Split.values}


class SnapshotCell(AddedOnly):
    """A copy of all that could change later, so that the snapshot can always be rebuilt."""

    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="cells")
    cell = models.ForeignKey("Cell", models.PROTECT, related_name="+")
    x = models.PositiveIntegerField()
    y = models.PositiveIntegerField()
    label = models.CharField(max_length=40)
    subject = models.UUIDField()
    split = models.CharField(max_length=10, choices=Split)
    microns_per_pixel = models.FloatField(null=True)
    complete = models.BooleanField(help_text="Every cell known in its image is in the snapshot.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=("snapshot", "cell"), name="once_in_a_snapshot"),)

    def __str__(self) -> str:
        return f"Cell {self.cell_id} of snapshot {self.snapshot_id}"


class SnapshotCase(AddedOnly):
    """A case whose result was known when the snapshot was taken."""

    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="cases")
    reference = models.PositiveBigIntegerField(
        help_text="The portal's number for it, which says nothing else."
    )
    subject = models.UUIDField()
    split = models.CharField(max_length=10, choices=Split)
    result = models.CharField(max_length=40)
    images = models.JSONField(help_text="Each one's id, SHA-256 and scale.")
    left_out = models.PositiveIntegerField(default=0, help_text="Its files that were refused or are held.")

    @property
    def image_ids(self) -> list[int]:
        return [pk for pk, _, _ in self.images]


class FoundCells(AddedOnly):
    """An image's cells as some networks find them, where its analysis cannot tell. It spares the next run."""

    analysis = models.ForeignKey("Analysis", models.PROTECT, related_name="+")
    feature_space = models.CharField(max_length=100)
    arrays = models.BinaryField(help_text="An npz file. Empty if those networks cannot judge the image.")

    class Meta:
        verbose_name_plural = "found cells"
        constraints = (models.UniqueConstraint(fields=("analysis", "feature_space"), name="found_once"),)


class ModelVersion(models.Model):
    """A model folder in the lab's storage, under `models/<name>/`. Only `live` and `validated` change."""

    class Origin(models.TextChoices):
        STARTER = "starter", "Starter"
        REFIT = "refit", "Quick refit"
        FULL = "full", "Full run"

    name = models.CharField(max_length=100, unique=True)
    origin = models.CharField(max_length=10, choices=Origin)
    parent = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="+")
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, null=True, blank=True, related_name="versions")
    feature_space = models.CharField(max_length=100)
    classes = models.JSONField()
    normal_ranges = models.JSONField(help_text="Each measurement's [low, high] among normal cells.")
    card = models.JSONField()
    files = models.JSONField(help_text="Each file's SHA-256, by its path in the folder.")
    rule = models.JSONField(null=True, blank=True, help_text="A copy of the folder's.")
    live = models.BooleanField(default=False)
    validated = models.BooleanField(
        db_default=False, default=False, help_text="A study of it has been signed."
    )
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-id",)
        constraints = (
            models.UniqueConstraint(fields=("live",), condition=Q(live=True), name="one_live_model"),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def method(self) -> str:
        return self.card.get("method", {}).get("name", methods.DEFAULT)

    @property
    def unlearnt(self) -> list[str]:
        """The grades for which the default classifier still answers, since the method has not learnt them."""
        return self.card.get("method", {}).get("unlearnt", [])


class Promotion(AddedOnly):
    model = models.ForeignKey(ModelVersion, models.PROTECT, related_name="promotions")
    replaced = models.ForeignKey(ModelVersion, models.PROTECT, related_name="+")
    rollback = models.BooleanField(default=False)
    reader = models.PositiveBigIntegerField()
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-id",)


class TrainingRun(models.Model):
    class Kind(models.TextChoices):
        REFIT = "refit", "Quick refit"
        FULL = "full", "Full run"
        STUDY = "study", "Validation study"
        STARTER = "starter", "Refit of the new starter"

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    kind = models.CharField(max_length=10, choices=Kind)
    method = models.CharField(
        max_length=40, choices={name: name for name in methods.TITLES}, default=methods.DEFAULT
    )
    miss_rate = models.FloatField(null=True, blank=True, help_text="By default the live model's, or 0.05.")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    active = models.BooleanField(default=True, help_text="Queued or running. Only one run is, at any time.")
    stage = models.CharField(max_length=200, blank=True)
    progress = models.FloatField(default=0)
    reason = models.TextField(blank=True)
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="runs")
    baseline = models.ForeignKey(
        ModelVersion, models.PROTECT, related_name="+", help_text="Live when it began, or the model to study."
    )
    candidate = models.ForeignKey(ModelVersion, models.PROTECT, null=True, blank=True, related_name="runs")
    comparison = models.JSONField(null=True, blank=True, help_text="See annotations.learning.gate.compare.")
    attempts = models.PositiveSmallIntegerField(default=0)
    leased_until = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ("-id",)
        constraints = (
            models.UniqueConstraint(
                fields=("active",), condition=Q(active=True), name="one_training_at_a_time"
            ),
        )

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @cached_property
    def study(self) -> "Study | None":
        studied = self.baseline_id if self.kind == self.Kind.STUDY else self.candidate_id
        return Study.objects.filter(model=studied, snapshot=self.snapshot_id).first() if studied else None


class Study(AddedOnly):
    """How a model did on a snapshot's validation cases."""

    model = models.ForeignKey(ModelVersion, models.PROTECT, related_name="studies")
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="studies")
    figures = models.JSONField(help_text="See diagnosis.evaluation.validation.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-id",)
        verbose_name_plural = "studies"
        constraints = (models.UniqueConstraint(fields=("model", "snapshot"), name="one_study_a_snapshot"),)

    def __str__(self) -> str:
        return f"Study {self.pk}"
