from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.backups.folder import Backup
from portal.backups.restoring import BadFiles, restore
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Fills an empty lab from a backup, whichever database and storage either of them uses."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="One backup, or a folder of them for the newest.")
        parser.add_argument(
            "--without-bad-files",
            action="store_true",
            help="Go on without files that are missing or damaged.",
        )

    def handle(self, *args: Any, folder: Path, without_bad_files: bool, **options: Any) -> None:
        backup = Backup.at(folder)
        try:
            faults = restore(backup, without_bad_files=without_bad_files)
        except BadFiles as refusal:
            self.stderr.write("\n".join(map(str, refusal.faults)))
            raise
        for fault in faults:
            self.stderr.write(str(fault))
        self.stdout.write(f"Restored {backup.path}")
