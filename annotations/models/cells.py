import numpy as np
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

from annotations.models.bases import AddedOnly, Numbered
from diagnosis.results import Array

# The conditions of Cell's partial indexes. A query that repeats one never walks a whole slide.
FOUND = Q(added=False, retired=False)
TOUCHED = Q(revision__gt=0)
# A prediction of a cell that a slide's first stage has cleared has no measurements, outlines or features.
CLEARED = Q(features=b"")


class CellQuerySet(models.QuerySet["Cell"]):
    def found(self) -> "CellQuerySet":
        """Those that the model finds by itself."""
        return self.filter(FOUND).exclude(row="")

    def touched(self) -> "CellQuerySet":
        """Those that have a review, even one that was undone. Every added cell has."""
        return self.filter(TOUCHED)

    def with_predictions(self) -> "CellQuerySet":
        bulky = ("prediction__features", "prediction__model__card", "prediction__model__files")
        return self.select_related("prediction__model").defer(*bulky)


class Cell(Numbered):
    """A place in the upright image's pixels: a nucleus, the centre of a box, or the image as a whole."""

    class Shape(models.TextChoices):
        NUCLEUS = "nucleus"
        BOX = "box"
        IMAGE = "image"

    class State(models.TextChoices):
        UNREVIEWED = "unreviewed"
        CONFIRMED = "confirmed"
        UNSURE = "unsure"
        DISPUTED = "disputed"

    SHOWN = ("prediction", "row", "abnormal")

    image = models.ForeignKey("Image", models.PROTECT, related_name="cells", db_index=False)
    shape = models.CharField(max_length=10, choices=Shape, default=Shape.NUCLEUS)
    x = models.PositiveIntegerField()
    y = models.PositiveIntegerField()
    width = models.PositiveIntegerField(default=0)
    height = models.PositiveIntegerField(default=0)
    added = models.BooleanField(default=False, help_text="Marked by a reader and not found by the model.")
    retired = models.BooleanField(
        default=False, help_text="Unreviewed, and no longer found by the model or wanted by a reader."
    )
    prediction = models.OneToOneField("Prediction", models.PROTECT, null=True, blank=True, related_name="+")
    # Copied from the prediction by `show`, so that one index holds the gallery's order.
    row = models.CharField(max_length=10, blank=True)
    abnormal = models.FloatField(default=0)

    # Derived from the reviews, and written only by annotations.review.reviewing.
    state = models.CharField(max_length=10, choices=State, default=State.UNREVIEWED)
    label = models.CharField(max_length=40, blank=True, help_text="The latest opinion that stands.")
    worst_label = models.CharField(max_length=40, blank=True, help_text="The gravest opinion that stands.")
    revision = models.PositiveIntegerField(default=0)

    objects = CellQuerySet.as_manager()

    class Meta:
        indexes = (
            models.Index(fields=("image", "y", "x", "id"), name="cells_by_place"),
            models.Index(fields=("image", "row", "-abnormal", "id"), condition=FOUND, name="cells_by_rank"),
            models.Index(fields=("image",), condition=TOUCHED, name="touched_cells"),
            models.Index(fields=("state", "id"), condition=~Q(state="unreviewed"), name="reviewed_cells"),
        )
        constraints = (
            models.CheckConstraint(
                condition=Q(prediction=None) | ~Q(row=""), name="a_predicted_cell_has_a_row"
            ),
            models.UniqueConstraint(
                fields=("image",), condition=Q(shape="image"), name="one_whole_image_mark"
            ),
            models.CheckConstraint(
                condition=Q(retired=False) | Q(state="unreviewed"), name="reviewed_cells_are_never_dropped"
            ),
        )

    def show(self, prediction: "Prediction | None") -> None:
        """Set the fields in SHOWN, in memory."""
        self.prediction = prediction
        self.row, self.abnormal = (prediction.row, prediction.abnormal) if prediction else ("", 0)


class Prediction(AddedOnly):
    class Row(models.TextChoices):
        HIGH = "high", "High grade"
        LOW = "low", "Low grade"
        OTHER = "other", "Other findings"
        UNCERTAIN = "uncertain", "Uncertain"
        NORMAL = "normal", "Normal"

    cell = models.ForeignKey(Cell, models.PROTECT, related_name="predictions")
    model = models.ForeignKey("ModelVersion", models.PROTECT, related_name="predictions")
    analysis = models.ForeignKey(
        "Analysis",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="predictions",
        help_text="Empty where the model was pointed at the cell, and did not find it by itself.",
    )
    microns_per_pixel = models.FloatField()
    label = models.CharField(max_length=40)
    abnormal = models.FloatField()
    cell_probability = models.FloatField(null=True, blank=True, help_text="Empty if release 0.1 made it.")
    uncertain = models.BooleanField()
    row = models.CharField(max_length=10, choices=Row)
    scores = models.JSONField()
    measurements = models.JSONField(help_text="The fields of diagnosis.results.Measurements.")
    nucleus = models.JSONField(help_text="An outline, as [x, y] pairs in the image's pixels.")
    cytoplasm = models.JSONField()
    features = models.BinaryField(help_text="Little-endian float16, in the model's feature space.")

    @property
    def vector(self) -> Array:
        return np.frombuffer(self.features, dtype="<f2")


class Review(AddedOnly):
    class Kind(models.TextChoices):
        OPINION = "opinion"
        SETTLEMENT = "settlement"
        IMPORTED = "imported"
        UNDO = "undo"

    cell = models.ForeignKey(Cell, models.PROTECT, related_name="reviews")
    reader = models.PositiveBigIntegerField(db_index=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.OPINION)
    label = models.CharField(max_length=40, blank=True)
    undoes = models.OneToOneField("self", models.PROTECT, null=True, blank=True, related_name="undone_by")
    action = models.UUIDField(help_text="Chosen by the client, so that sending an action twice does it once.")
    prediction = models.ForeignKey(Prediction, models.PROTECT, null=True, blank=True, related_name="reviews")
    suggestion_visible = models.BooleanField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ("id",)
        constraints = (
            models.UniqueConstraint(fields=("action", "cell"), name="an_action_happens_once"),
            models.CheckConstraint(
                condition=Q(kind="undo", undoes__isnull=False, label="")
                | (~Q(kind="undo") & Q(undoes__isnull=True) & ~Q(label="")),
                name="a_review_labels_or_undoes",
            ),
        )


class LabLabel(AddedOnly):
    """A label that the lab added to Bethesda's six, such as a glandular cell or an organism."""

    name = models.CharField(max_length=40)
    abnormal = models.BooleanField(help_text="Whether a cell with this label contradicts a negative report.")

    class Meta:
        ordering = ("id",)
        constraints = (models.UniqueConstraint(Lower("name"), name="one_label_a_name"),)

    def __str__(self) -> str:
        return self.name
