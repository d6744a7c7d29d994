from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from portal.cases.patients import Patient
from portal.history.histology import Histology
from portal.identifiers import fold, validate_identifier

LONGEST_TEXT = 20_000


class PastResult(models.Model):
    """A Pap, an HPV test or a biopsy that was not reported here. It is never one of the lab's cases."""

    class Test(models.TextChoices):
        CYTOLOGY = "cytology", "Cytology"
        HPV = "hpv", "HPV"
        HISTOLOGY = "histology", "Histology"

    patient = models.ForeignKey(Patient, models.CASCADE, related_name="past_results")
    test = models.CharField(max_length=10, choices=Test)
    taken_on = models.DateField("date")
    accession = models.CharField(max_length=100, blank=True, validators=[validate_identifier])
    result = models.CharField(
        max_length=20, blank=True, help_text="Empty for a biopsy that awaits its grade."
    )
    text = models.TextField(blank=True, max_length=LONGEST_TEXT, help_text="The words that it came in.")
    # Not unique, since a merge keeps both records' rows so that it can be undone.
    key = models.TextField(editable=False, blank=True, help_text="See `make_key`.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-taken_on", "-id"]
        indexes = [
            models.Index(fields=["key"], name="past_results_by_key"),
            models.Index(fields=["id"], condition=models.Q(result=""), name="ungraded_biopsies"),
        ]

    def __str__(self) -> str:
        return self.accession or f"{self.get_test_display()} of {self.taken_on:%d %b %Y}"

    def make_key(self) -> str:
        """What tells that a result has come again: its accession, or else its day and what it says."""
        return fold(self.accession) or f"{self.taken_on} {self.result or fold(self.text)[:200]}"

    @property
    def grade(self) -> str:
        """For a biopsy."""
        return str(Histology(self.result).label) if self.result else "Not graded"

    @property
    def summary(self) -> str:
        if self.test == self.Test.HISTOLOGY:
            return f"Biopsy: {self.grade}"
        if self.test == self.Test.HPV:
            return f"HPV {self.result}"
        return self.result[:1].upper() + self.result[1:].replace("_", " ")


class Recommendation(models.Model):
    """What the lab's reports advise for one result and HPV status, and when follow-up is then overdue."""

    class Hpv(models.TextChoices):
        ANY = "any", "Any"
        POSITIVE = "positive", "Positive"
        TYPE_16_OR_18 = "16_18", "Positive for 16 or 18/45"
        NEGATIVE = "negative", "Negative"
        UNKNOWN = "unknown", "Pending or not done"

    result = models.CharField(max_length=20)
    hpv = models.CharField("HPV", max_length=10, choices=Hpv, default=Hpv.ANY)
    text = models.TextField("recommendation", max_length=1000, blank=True)
    months = models.PositiveSmallIntegerField(
        "follow-up is overdue after, in months",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(120)],
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["result", "hpv"],
                name="one_recommendation",
                violation_error_message="This result and HPV status have a recommendation. Edit that one.",
            )
        ]

    def __str__(self) -> str:
        return f"{self.result}, HPV {self.get_hpv_display().lower()}"
