from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from annotations.models.bases import AddedOnly


class Approval(AddedOnly):
    """A pathologist's signature on a validation study. It makes the study's model validated in this lab."""

    study = models.OneToOneField("annotations.Study", models.PROTECT, related_name="approval")
    signer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    signed_at = models.DateTimeField()
    comment = models.TextField(blank=True)
    pdf = models.FileField(max_length=200)
    pdf_sha256 = models.CharField(max_length=64)


class StoredOverview(models.Model):
    """A large lab's figures for the Models page. There is one row, which can be counted again at any time."""

    basis = models.CharField(
        max_length=100, help_text="The live model and the last run, when it was counted."
    )
    figures = models.JSONField(encoder=DjangoJSONEncoder)
    counted_at = models.DateTimeField()
    asked_at = models.DateTimeField(help_text="When a worker was last asked to count again.")

    def __str__(self) -> str:
        return f"Counted at {self.counted_at}"
