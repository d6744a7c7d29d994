from datetime import timedelta

from django.db import models
from django.utils import timezone

SECONDS_BETWEEN_BEATS = 5
SILENT_AFTER = timedelta(seconds=30)


class HeartbeatQuerySet(models.QuerySet["Heartbeat"]):
    def alive(self) -> "HeartbeatQuerySet":
        return self.filter(seen_at__gt=timezone.now() - SILENT_AFTER)


class Heartbeat(models.Model):
    """The last word from a `serve` or a worker. One that stops cleanly removes its row."""

    key = models.UUIDField(primary_key=True)
    machine = models.CharField(max_length=255)
    queue = models.CharField(max_length=40, blank=True, help_text="Blank for `serve` itself.")
    pid = models.PositiveIntegerField()
    version = models.CharField(max_length=40)
    busy_since = models.DateTimeField(null=True)
    disk_free = models.PositiveBigIntegerField(help_text="Bytes, where the data folder is.")
    disk_size = models.PositiveBigIntegerField()
    seen_at = models.DateTimeField()

    objects = HeartbeatQuerySet.as_manager()

    class Meta:
        ordering = ("machine", "queue", "seen_at")

    def __str__(self) -> str:
        return f"{self.queue or 'serve'} on {self.machine}"

    @property
    def state(self) -> str:
        if timezone.now() - self.seen_at >= SILENT_AFTER:
            return "silent"
        return "busy" if self.busy_since else "idle"
