from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from annotations.errors import Refused
from diagnosis.progress import ProgressBars
from portal.server.database import ensure_database
from portal.server.zones import follow_lab_zone


class LabCommand(BaseCommand):
    """Prepares the database, draws progress bars, and says what went wrong in a sentence."""

    requires_system_checks = ()  # They would import every page, which takes seconds.
    uses_database = True

    def execute(self, *args: Any, **options: Any) -> str | None:
        self.progress = ProgressBars()
        try:
            if self.uses_database:
                ensure_database()
                follow_lab_zone()
            return super().execute(*args, **options)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        except (Refused, ValueError) as error:
            raise CommandError(error) from error
        except (OSError, DatabaseError) as error:
            raise CommandError(f"It stopped, and can be run again once this is put right: {error}") from error
        finally:
            self.progress.stop()
