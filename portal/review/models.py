from django.conf import settings
from django.db import models


class Presence(models.Model):
    """When a user last had a case's review screen open."""

    case = models.ForeignKey("cases.Case", models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    seen_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "user"], name="present_once")]

    def __str__(self) -> str:
        return f"User {self.user_id} in case {self.case_id}"
