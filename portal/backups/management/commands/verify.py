from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from portal.backups.files import files_in
from portal.backups.folder import Backup
from portal.backups.verifying import verify_backup, verify_lab
from portal.server.command import LabCommand
from portal.server.database import ensure_database


class Command(LabCommand):
    help = "Checks every stored file against its hash, and prints those that are missing or damaged."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group()
        which.add_argument("backup", nargs="?", type=Path, help="Check this backup instead of the lab.")
        which.add_argument("--mend-from", type=Path, metavar="BACKUP", help="Replace the lab's bad files.")

    def handle(self, *args: Any, backup: Path | None, mend_from: Path | None, **options: Any) -> None:
        if backup:
            found = verify_backup(Backup.at(backup))
        else:
            ensure_database()
            found = verify_lab(Backup.at(mend_from) if mend_from else None)
        faults = []
        for fault in found:
            self.stdout.write(str(fault))
            faults.append(fault)
        if bad := files_in(faults):
            raise CommandError(f"Files missing or damaged: {bad}.")
        self.stderr.write("Every file is sound.", style_func=str)
