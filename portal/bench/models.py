from datetime import timedelta

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.cases.models import Case
from portal.identifiers import validate_one_line

WATCHER_PATIENCE = timedelta(seconds=12)


class Bench(models.Model):
    """A microscope with its camera."""

    name = models.CharField(max_length=60, validators=[validate_one_line])
    # Two folders that fed one bench would mix two microscopes' patients.
    watched = models.CharField(max_length=300, blank=True, editable=False)
    watcher_heard_at = models.DateTimeField(null=True, editable=False)
    watcher_holds = models.PositiveIntegerField(default=0, editable=False, help_text="Files yet to be sent.")

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="one_bench_a_name", violation_error_message="Another bench has this name."
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("bench-settings", args=[self.pk])

    @property
    def watcher_is_silent(self) -> bool:
        heard = self.watcher_heard_at
        return bool(self.watched) and (heard is None or timezone.now() - heard > WATCHER_PATIENCE)


class Objective(models.Model):
    bench = models.ForeignKey(Bench, models.CASCADE, related_name="objectives")
    name = models.CharField(max_length=30, validators=[validate_one_line])
    microns_per_pixel = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(MIN_MICRONS_PER_PIXEL), MaxValueValidator(MAX_MICRONS_PER_PIXEL)],
    )
    pixels = models.PositiveIntegerField(
        null=True, blank=True, help_text="Width times height of the picture that it was measured on."
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    def scale_for(self, pixels: int) -> float | None:
        """At another resolution a camera may bin or may crop, so the scale cannot be carried over."""
        return self.microns_per_pixel if self.pixels in (None, pixels) else None


class Sitting(models.Model):
    """A stretch of time in which a Bench page showed one case, with one objective."""

    bench = models.ForeignKey(Bench, models.CASCADE, related_name="sittings", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="sittings")
    reader = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False)
    objective = models.ForeignKey(Objective, models.SET_NULL, null=True, related_name="+")
    tab = models.UUIDField()
    opened_at = models.DateTimeField()
    seen_at = models.DateTimeField(help_text="When the page last said that it still shows the case.")
    closed = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["bench", "seen_at"], name="sittings_by_time")]

    def __str__(self) -> str:
        return f"Sitting {self.pk}"


class UnfiledPicture(models.Model):
    """A picture from a watched folder that could belong to more than one case, or to none."""

    bench = models.ForeignKey(Bench, models.PROTECT, related_name="unfiled")
    name = models.CharField(max_length=255)
    file = models.FileField(max_length=200)
    sha256 = models.CharField(max_length=64, unique=True)
    saved_at = models.DateTimeField(help_text="By the file's own date, which may be wrong.")

    class Meta:
        ordering = ["saved_at", "id"]

    def __str__(self) -> str:
        return f"Unfiled picture {self.pk}"


class Preferences(models.Model):
    class AfterSigning(models.TextChoices):
        AS_OPENED = "as_opened", "Ask for a barcode at the Bench, and elsewhere open the next case"
        BARCODE = "barcode", "Always ask for the next barcode"
        NEXT_CASE = "next_case", "Always open the next case"

    reader = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    after_signing = models.CharField(max_length=10, choices=AfterSigning, default=AfterSigning.AS_OPENED)

    def __str__(self) -> str:
        return f"Preferences of {self.reader}"
