from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from annotations.errors import Refused
from portal.accounts.roles import CONSOLE
from portal.learning.training_data import import_labelled
from portal.server.database import ensure_database


class Command(BaseCommand):
    help = "Imports labelled images to learn from: class folders, QuPath GeoJSON or COCO."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", type=Path, help="a folder or a zip")
        parser.add_argument("--mpp", type=float, help="µm per pixel, for images that state no scale")

    def handle(self, *args: Any, source: Path, mpp: float | None, **options: Any) -> None:
        ensure_database()
        try:
            self.stdout.write(str(import_labelled(CONSOLE, source, mpp)))
        except (Refused, OSError) as error:
            raise CommandError(error) from error
