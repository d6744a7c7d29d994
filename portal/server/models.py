from django.db import models


class SecretKey(models.Model):
    """The one key that every machine of the lab uses. Each data folder has a copy, for the settings."""

    value = models.TextField()

    def __str__(self) -> str:
        return "The secret key"
