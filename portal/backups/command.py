from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from annotations.errors import Refused


class BackupCommand(BaseCommand):
    """Says what went wrong in a sentence, since these commands run when disks and databases are failing."""

    requires_system_checks = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except Refused as refusal:
            raise CommandError(str(refusal)) from refusal
        except (OSError, DatabaseError) as error:
            raise CommandError(f"It stopped, and can be run again once this is put right: {error}") from error
