from django.db import models
from django.utils import timezone

from annotations.models.bases import Numbered


class Submission(Numbered):
    """That a device sent an image, which lets it read the result."""

    image = models.ForeignKey("annotations.Image", models.PROTECT, related_name="submissions")
    device = models.ForeignKey("accounts.Device", models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image", "device"], name="one_submission_per_device")]


class Upload(Numbered):
    """A file that is arriving in pieces. It becomes an image when it is finished."""

    user = models.ForeignKey("accounts.User", models.PROTECT, null=True, blank=True, related_name="+")
    device = models.ForeignKey("accounts.Device", models.PROTECT, null=True, blank=True, related_name="+")
    name = models.CharField(max_length=255)
    size = models.PositiveBigIntegerField()
    key = models.CharField(max_length=200, blank=True, help_text="Tells the sender's file from any other.")
    sha256 = models.CharField(max_length=64, blank=True)
    details = models.JSONField(help_text="The case, the slide, the scale and the kind.")
    received = models.PositiveBigIntegerField(default=0)
    image = models.ForeignKey("annotations.Image", models.PROTECT, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    touched_at = models.DateTimeField(default=timezone.now)


class Piece(Numbered):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    offset = models.PositiveBigIntegerField()
    file = models.CharField(max_length=200, help_text="Its name in the storage.")
