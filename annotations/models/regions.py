from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models.bases import Numbered
from diagnosis.slides.regions import Area
from diagnosis.slides.scan import Box
from diagnosis.slides.tally import Spot, Tally, Vote


class Region(Numbered):
    """A square of a whole slide, in one analysis. It stays `queued` while a worker holds its lease."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        DONE = "done"
        FAILED = "failed"

    analysis = models.ForeignKey("Analysis", models.PROTECT, related_name="regions", db_index=False)
    left = models.PositiveIntegerField()
    top = models.PositiveIntegerField()
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    attempts = models.PositiveSmallIntegerField(default=0)
    leased_until = models.DateTimeField(null=True, blank=True)
    sent_at = models.DateTimeField(default=timezone.now)
    seconds = models.FloatField(default=0)

    # The fields of diagnosis.slides.tally.Tally.
    areas = models.JSONField(default=list)
    spots = models.JSONField(default=list)
    votes = models.JSONField(default=list, help_text="Emptied once the slide is concluded.")
    squamous = models.PositiveIntegerField(default=0)
    misfit = models.FloatField(default=1)

    class Meta:
        indexes = (
            models.Index(fields=("id",), condition=Q(status="queued"), name="queued_regions"),
            models.Index(fields=("analysis",), condition=Q(status="failed"), name="failed_regions"),
        )
        constraints = (
            models.UniqueConstraint(fields=("analysis", "top", "left"), name="one_region_a_place"),
        )

    @property
    def box(self) -> Box:
        return Box(self.left, self.top, self.width, self.height)

    def tally(self, with_votes: bool = False) -> Tally:
        if self.status == self.Status.FAILED:
            return Tally.failed(self.box)
        return Tally(
            areas=[Area(Box(*box), *rest) for box, *rest in self.areas],
            spots=[Spot(Box(*box), *rest) for box, *rest in self.spots],
            votes=[Vote(*vote) for vote in self.votes] if with_votes else [],
            squamous=self.squamous,
            misfit=self.misfit,
        )
