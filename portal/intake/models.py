from django.db import models


class Submission(models.Model):
    """That a device sent an image, which lets it read the result."""

    image = models.ForeignKey("annotations.Image", models.PROTECT, related_name="submissions")
    device = models.ForeignKey("accounts.Device", models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image", "device"], name="one_submission_per_device")]

    def __str__(self) -> str:
        return f"Submission {self.pk}"
