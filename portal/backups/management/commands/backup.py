from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from portal.backups.files import files_in
from portal.backups.making import make_backup
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Backs up the database, images, reports and models, while the site runs. Prints the backup's path."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "folder", type=Path, help="Use the same one again, and only new files are copied."
        )

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        path, faults = make_backup(folder.resolve())
        self.stdout.write(str(path))
        for fault in faults:
            self.stderr.write(str(fault))
        if faults:
            raise CommandError(f"The backup was made, but without {files_in(faults)} of the lab's files.")
