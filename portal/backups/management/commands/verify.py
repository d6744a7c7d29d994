from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from portal.backups.command import BackupCommand
from portal.backups.folder import Backup
from portal.backups.verifying import MENDED, verify_backup, verify_lab
from portal.server.database import ensure_database


class Command(BackupCommand):
    help = "Checks every stored file against its hash, and prints those that are missing or damaged."

    def add_arguments(self, parser: ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group()
        which.add_argument("backup", nargs="?", type=Path, help="Check this backup instead of the lab.")
        which.add_argument("--mend-from", type=Path, metavar="BACKUP", help="Replace the lab's bad files.")

    def handle(self, *args: Any, backup: Path | None, mend_from: Path | None, **options: Any) -> None:
        if backup:
            answers = verify_backup(Backup.at(backup))
        else:
            ensure_database()
            answers = verify_lab(Backup.at(mend_from) if mend_from else None)
        files = bad = 0
        for fault in answers:
            files += 1
            if fault:
                self.stdout.write(str(fault))
                bad += fault.kind != MENDED
        if bad:
            raise CommandError(f"Missing or damaged: {bad} of {files} files.")
        self.stderr.write(f"All {files} files are sound.", style_func=str)
