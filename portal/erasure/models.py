from django.db import models
from django.urls import reverse
from django.utils import timezone


class Erasure(models.Model):
    """That a patient was erased, and what is left of her. Once finished, it never says who she was."""

    record_number = models.BigIntegerField(unique=True, help_text="Her record's, as backups still have it.")
    by = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)
    reason = models.TextField()
    decided_by = models.CharField(max_length=200, blank=True, help_text="Only inside the retention period.")
    decision = models.TextField(blank=True)
    removed = models.JSONField(help_text="How many cases, images and reports.")
    remains = models.JSONField(help_text="Sentences on what the erasure could not reach.")
    pending = models.JSONField(
        null=True, help_text="See `Leftovers`. It is emptied once they are dealt with."
    )
    sent_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Erasure {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("erasure", args=[self.pk])
