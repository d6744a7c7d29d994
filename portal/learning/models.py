from django.conf import settings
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
