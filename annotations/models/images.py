from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models.bases import Numbered
from diagnosis.imaging.reading import read_image
from diagnosis.results import Pixels


class Slide(Numbered):
    subject = models.UUIDField(db_index=True, help_text="Stands for the patient, and says nothing about her.")
    imported = models.BooleanField(default=False, help_text="Teaching material that belongs to no case.")
    drawn = models.BooleanField(default=False, help_text="Demo cells, never mixed with real ones.")
    created_at = models.DateTimeField(default=timezone.now)


class ImageQuerySet(models.QuerySet["Image"]):
    def with_analyses(self) -> "ImageQuerySet":
        bulky = ("analysis__bag", "analysis__model__card", "analysis__model__files")
        return self.select_related("analysis__model").defer(*bulky)


class Image(Numbered):
    class Kind(models.TextChoices):
        CELL = "cell"
        FIELD = "field"
        SLIDE = "slide"

    class ScaleFrom(models.TextChoices):
        REQUEST = "request"
        DEVICE = "device"
        FILE = "file"
        ESTIMATE = "estimate"

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="images")
    sha256 = models.CharField(max_length=64, db_index=True)
    file = models.FileField(max_length=200)
    packed = models.BooleanField(default=False, help_text="The file is a zip of a whole slide's files.")
    name = models.CharField(
        max_length=255, blank=True, help_text="Shown as text. Never a path, never exported."
    )
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    note = models.TextField(blank=True, help_text="How the file was read, such as which focal plane.")
    kind = models.CharField(
        max_length=10, choices=Kind, blank=True, help_text="Blank leaves it to the model."
    )
    microns_per_pixel = models.FloatField(null=True, blank=True)
    scale_from = models.CharField(max_length=10, choices=ScaleFrom, blank=True)
    first_look = models.JSONField(null=True, blank=True, help_text="See annotations.analysis.company.")
    device = models.CharField(max_length=200, blank=True)
    held = models.BooleanField(
        default=False, help_text="Waits for an admin: not analysed, shown or learnt from."
    )
    moved = models.BooleanField(
        default=False, help_text="Was misfiled once, so it is never used for validation."
    )
    analysis = models.OneToOneField(
        "Analysis",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The latest one asked for.",
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = ImageQuerySet.as_manager()

    class Meta:
        ordering = ("id",)
        indexes = (models.Index(fields=("id",), condition=Q(held=True), name="held_images"),)
        constraints = (models.UniqueConstraint(fields=("slide", "sha256"), name="same_bytes_same_image"),)

    def read(self) -> bytes:
        assert not self.is_slide, "A whole slide is read in parts."
        with self.file.storage.open(str(self.file)) as original:
            return original.read()

    def pixels(self) -> Pixels:
        """The upright pixels that the viewer, the model and the exports share."""
        return read_image(self.read(), accepted=True).pixels

    @property
    def is_slide(self) -> bool:
        return self.kind == self.Kind.SLIDE

    @property
    def status(self) -> str:
        return self.analysis.status if self.analysis else Analysis.Status.QUEUED


class Analysis(Numbered):
    """One run of one model on one image at one scale. It stays `queued` while a worker holds its lease."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        ASSESSED = "assessed"
        NOT_ASSESSABLE = "not_assessable", "Not assessable"
        FAILED = "failed"

    image = models.ForeignKey(Image, models.PROTECT, related_name="analyses")
    model = models.ForeignKey("ModelVersion", models.PROTECT, null=True, blank=True, related_name="analyses")
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    reason = models.TextField(blank=True)
    suggestion = models.CharField(max_length=40, blank=True)
    abnormal = models.FloatField(null=True, blank=True)
    bag = models.JSONField(null=True, blank=True, help_text="The fields of diagnosis.results.Bag.")
    kind = models.CharField(max_length=10, choices=Image.Kind, blank=True)
    microns_per_pixel = models.FloatField(null=True, blank=True)
    scale_from = models.CharField(max_length=10, choices=Image.ScaleFrom, blank=True)
    seconds = models.FloatField(null=True, blank=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    leased_until = models.DateTimeField(null=True, blank=True)
    sent_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "analyses"
        indexes = (
            models.Index(fields=("sent_at",), condition=Q(status="queued"), name="queued_analyses"),
            models.Index(fields=("id",), condition=Q(status="failed"), name="failed_analyses"),
            models.Index(fields=("created_at",), condition=Q(attempts__gt=1), name="retried_analyses"),
        )
        constraints = (
            models.CheckConstraint(
                condition=Q(status="assessed") | Q(suggestion=""), name="no_suggestion_unless_assessed"
            ),
        )
