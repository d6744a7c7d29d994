from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone


class Event(models.Model):
    """One row of the audit trail. The database refuses to change or delete one, but see `Redaction`."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=200, help_text="The user's or device's name at the time.")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    device = models.ForeignKey("accounts.Device", models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=60, db_index=True)
    target_type = models.CharField(max_length=60, blank=True)
    target_id = models.CharField(max_length=64, blank=True)
    # Plain ids, so that every part of the portal can write here without the trail depending on it.
    case_id = models.BigIntegerField(null=True, db_index=True)
    patient_id = models.BigIntegerField(null=True, db_index=True)
    details = models.JSONField(default=dict, encoder=DjangoJSONEncoder)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.action} by {self.actor}"

    @property
    def summary(self) -> str:
        return self.action.replace(".", " ").replace("_", " ").capitalize()


class Redaction(models.Model):
    """While this table has a row, what an event is about may be removed. Who did what, and when, never may.

    The row is added and removed in one transaction, so no other ever sees it.
    """

    def __str__(self) -> str:
        return "Redaction"


class FormerIdentifier(models.Model):
    """A patient ID, accession or username that was corrected, by which its rows can still be found."""

    FIELDS = {"patient": "identifier", "case": "accession", "user": "username"}

    text = models.TextField(db_index=True, help_text="Case-folded.")
    target_type = models.CharField(max_length=60)
    target_id = models.BigIntegerField()

    def __str__(self) -> str:
        return self.text


def described(details: dict[str, object]) -> list[tuple[str, str]]:
    return [(name.replace("_", " "), words) for name, value in details.items() if (words := _in_words(value))]


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name} {words}" for name, words in described(value))
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)
