from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from portal.accessioning.case_list.dates import DAY_FIRST, MONTH_FIRST
from portal.accessioning.case_list.encodings import ENCODINGS
from portal.accounts.roles import CONSOLE
from portal.quality.history.importing import import_history
from portal.quality.history.reading import HISTORY
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Imports patients' earlier cytology, HPV and histology from a CSV or XLSX file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--preview", action="store_true", help="check the file, but import nothing")
        parser.add_argument("--skip-problems", action="store_true", help="import the rows that have none")
        parser.add_argument("--date-order", choices=(DAY_FIRST, MONTH_FIRST))
        parser.add_argument("--encoding", choices=ENCODINGS, metavar="NAME", help="such as windows-1252")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        with file.open("rb") as opened:
            data = opened.read(HISTORY.most_bytes + 1)
        chosen = {name: options[name] for name in ("preview", "skip_problems", "date_order", "encoding")}
        found = import_history(CONSOLE, data, **chosen)
        if found.ignored_columns:
            self.stderr.write(f"These columns are left out: {', '.join(found.ignored_columns)}.")
        for row in (*found.noted, *found.problems):
            self.stderr.write(f"Line {row.line}: {' '.join(row.problems or row.notes)}")
        if found.problems and not options["skip_problems"]:
            raise CommandError("Nothing was imported. Correct those rows, or add --skip-problems.")
        self.stdout.write(f"{'Imported' if found.imported else 'Preview'}. {found.summary}")
