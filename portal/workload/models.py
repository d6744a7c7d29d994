from datetime import date

from dateutil.relativedelta import relativedelta
from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from annotations.models.bases import Numbered
from portal.accounts.models import User
from portal.cases.models import Case

USER = settings.AUTH_USER_MODEL
# The ceilings of 42 CFR 493.1274.
MOST_IN_24_HOURS = 100
MOST_AN_HOUR = 12.5
LEAST_RESCREEN_PERCENT = 10
REVIEW_EVERY = relativedelta(months=6)
# A reader may screen a tray and then report it at one sitting, so the pace is judged with some slack.
HOURS_AHEAD_TO_WARN, HOURS_AHEAD_TO_STOP = 1, 2

TOO_FAST = Q(slides__gt=F("hourly_limit") * (F("hours") + HOURS_AHEAD_TO_WARN))
AT_THE_LIMIT = Q(daily_limit__lte=F("slides") + F("slides_elsewhere"))


class Limits(models.Model):
    """What a supervisor has set for one reader. A reader with no row has the defaults."""

    reader = models.OneToOneField(USER, models.PROTECT, related_name="+")
    daily_limit = models.PositiveSmallIntegerField(
        "slides in 24 hours",
        default=MOST_IN_24_HOURS,
        validators=[MinValueValidator(1), MaxValueValidator(MOST_IN_24_HOURS)],
        help_text="At most 100, with rescreens and slides for other employers.",
    )
    hourly_limit = models.FloatField(
        "slides for each hour of screening",
        default=MOST_AN_HOUR,
        validators=[MinValueValidator(1), MaxValueValidator(MOST_AN_HOUR)],
        help_text="At most 12.5.",
    )
    rescreen_percent = models.PositiveSmallIntegerField(
        "negatives drawn at random for rescreen, in %",
        default=LEAST_RESCREEN_PERCENT,
        validators=[MinValueValidator(LEAST_RESCREEN_PERCENT), MaxValueValidator(100)],
        help_text="From 10 to 100. High-risk patients are always drawn.",
    )
    trainee = models.BooleanField(
        default=False,
        help_text="Every negative is rescreened, and labels that are given as a trainee never train a model.",
    )
    rate_since = models.DateTimeField(null=True, editable=False, help_text="When the rescreen rate changed.")
    reviewed_by = models.ForeignKey(USER, models.PROTECT, null=True, editable=False, related_name="+")
    reviewed_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name_plural = "limits"

    def __str__(self) -> str:
        return f"Limits of {self.reader}"

    @classmethod
    def of(cls, reader: User) -> "Limits":
        return cls.objects.filter(reader=reader).first() or cls(reader=reader)

    @property
    def drawn_percent(self) -> int:
        return 100 if self.trainee else self.rescreen_percent

    @property
    def review_by(self) -> date | None:
        return timezone.localdate(self.reviewed_at) + REVIEW_EVERY if self.reviewed_at else None

    @property
    def review_is_due(self) -> bool:
        return (self.review_by or date.min) <= timezone.localdate()


def is_trainee(reader: User) -> bool:
    """Roles are set elsewhere, also by the hospital's login, so each step that she may not take asks here."""
    return Limits.objects.filter(reader=reader, trainee=True).exists()


class Screening(Numbered):
    """That a reader screened a case's slides. It stays in the log if the patient is erased."""

    reader = models.ForeignKey(USER, models.PROTECT, related_name="+", db_index=False)
    case = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="screenings")
    slides = models.PositiveSmallIntegerField()
    at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["reader", "at"], name="screenings_by_reader")]


class WorkDay(models.Model):
    """One line of a reader's log."""

    reader = models.ForeignKey(USER, models.PROTECT, related_name="+", db_index=False)
    day = models.DateField(db_index=True)
    slides = models.PositiveIntegerField(default=0)
    hours = models.FloatField(
        "hours of screening here", default=0, validators=[MinValueValidator(0), MaxValueValidator(24)]
    )
    measured_hours = models.FloatField(default=0, help_text="The hours, before any correction by hand.")
    slides_elsewhere = models.PositiveSmallIntegerField(
        "slides for other employers", default=0, validators=[MaxValueValidator(500)]
    )
    hours_elsewhere = models.FloatField(
        "hours for other employers", default=0, validators=[MinValueValidator(0), MaxValueValidator(24)]
    )
    # The reader's limits on that day.
    daily_limit = models.PositiveSmallIntegerField()
    hourly_limit = models.FloatField()

    class Meta:
        ordering = ["-day"]
        constraints = [models.UniqueConstraint(fields=["reader", "day"], name="one_line_a_day")]

    def __str__(self) -> str:
        return f"The log of {self.reader} for {self.day:%d %b %Y}"

    @property
    def pace(self) -> float | None:
        return self.slides / self.hours if self.hours else None

    @property
    def hours_ahead(self) -> float:
        """How much longer these slides would have taken at the hourly limit."""
        return self.slides / self.hourly_limit - self.hours

    @property
    def is_corrected(self) -> bool:
        return abs(self.hours - self.measured_hours) >= 0.05
