from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models.bases import AddedOnly, Numbered
from portal.cases.models import Case
from portal.history.histology import Histology
from portal.history.models import PastResult
from portal.quality.period import Period
from portal.reports.bethesda import Result

USER = settings.AUTH_USER_MODEL


class CountedCase(models.Model):
    """How a signed case counts. It is derived, and counting.py renews it whenever the case changes."""

    class Correlation(models.TextChoices):
        OPEN = "open"  # A discrepancy awaits its cause, or a biopsy its grade.
        EXPLAINED = "explained"

    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="counted")
    day = models.DateField(db_index=True, help_text="When it was first signed.")
    demo = models.BooleanField()
    marks = models.TextField(help_text="The figures that it counts in, each between spaces.")
    result = models.CharField(max_length=20, choices=Result)
    hpv_status = models.CharField(max_length=10)
    awaits_follow_up = models.BooleanField(default=False)
    pap = models.CharField(max_length=20, choices=Result, blank=True, help_text="Its result at the biopsy.")
    biopsy = models.ForeignKey(PastResult, models.SET_NULL, null=True, related_name="+")
    correlation = models.CharField(max_length=10, choices=Correlation, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["day"], condition=Q(awaits_follow_up=True), name="awaiting_follow_up"),
            models.Index(fields=["correlation", "day"], name="discrepancies"),
        ]

    def __str__(self) -> str:
        return f"Count of case {self.case_id}"


class Totals(Numbered):
    """How many cases have each mark, in one day or in one month."""

    day = models.DateField(help_text="For a month, its first.")
    whole_month = models.BooleanField()
    demo = models.BooleanField()
    counts = models.JSONField()

    class Meta:
        verbose_name_plural = "totals"
        constraints = [models.UniqueConstraint(fields=["whole_month", "day", "demo"], name="one_total")]


class Counting(Numbered):
    """The one row that counters lock. A new release or time zone has every case counted again."""

    rules = models.CharField(max_length=200, blank=True)


class Discrepancy(Numbered):
    """Why a Pap and its biopsy disagree."""

    class Cause(models.TextChoices):
        PAP_SAMPLING = "pap_sampling", "Sampling: the Pap missed the lesion"
        BIOPSY_SAMPLING = "biopsy_sampling", "Sampling: the biopsy missed the lesion"
        SCREENING = "screening", "Screening: cells on the Pap were overlooked"
        PAP_READING = "pap_reading", "Interpretation of the Pap"
        BIOPSY_READING = "biopsy_reading", "Interpretation of the biopsy"
        OTHER = "other", "Other"

    case = models.ForeignKey(Case, models.CASCADE, related_name="discrepancies")
    pap = models.CharField(max_length=20, choices=Result)
    histology = models.CharField(max_length=20, choices=Histology)
    cause = models.CharField(max_length=20, choices=Cause)
    note = models.TextField(max_length=2000, blank=True)
    recorded_by = models.ForeignKey(USER, models.PROTECT, related_name="+")
    recorded_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "discrepancies"
        constraints = [models.UniqueConstraint(fields=["case", "pap", "histology"], name="one_cause_a_pair")]


class FollowUpNote(AddedOnly):
    """What the lab did about a result that has had no follow-up."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="follow_up_notes")
    result = models.CharField(max_length=20, choices=Result, help_text="The case's, at the time.")
    note = models.TextField(max_length=2000)
    closes = models.BooleanField(default=False)
    author = models.ForeignKey(USER, models.PROTECT, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]


class SignedQualityReport(AddedOnly):
    """A pathologist's signature on a period's figures. Its PDF holds counts, and names no patient."""

    since = models.DateField()
    until = models.DateField()
    digest = models.CharField(max_length=64, help_text="Of the figures.")
    signer = models.ForeignKey(USER, models.PROTECT, related_name="+")
    signed_at = models.DateTimeField()
    comment = models.TextField(blank=True)
    pdf = models.FileField(max_length=200)
    pdf_sha256 = models.CharField(max_length=64)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Quality report for {self.period}"

    @property
    def period(self) -> Period:
        return Period(self.since, self.until)
