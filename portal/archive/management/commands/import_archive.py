from argparse import ArgumentParser
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

from django.core.management import CommandError

from annotations.analysis.regions import queued_regions
from diagnosis.progress import tracked
from portal.accounts.roles import CONSOLE
from portal.archive import importing
from portal.archive.reading import read_folder
from portal.intake.submitting import Submitted, digest_of, submit_file, tracing_refusal
from portal.intake.tasks import analyse_image, analyse_slide_region
from portal.server.command import LabCommand


class Command(LabCommand):
    help = (
        "Brings in a folder of old cases with known results, and analyses them. "
        "Running it again adds what is missing, and corrects results."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="ARCHIVE")
        parser.add_argument("--use", choices=importing.USES, default=importing.HALVES, help="default: halves")
        parser.add_argument(
            "--preview", action="store_true", help="say what would happen, and change nothing"
        )

    def handle(self, *args: Any, folder: Path, use: str, preview: bool, **options: Any) -> None:
        archive = read_folder(folder)
        importing.open_cases(CONSOLE, archive, use=use, preview=preview)
        for entry in archive.usable:
            self.stdout.write(f"{entry}: {entry.result}, {len(entry.files)} files. {entry.outcome}.")
        for sentence in (*archive.notes, *archive.problems):
            self.stdout.write(sentence)
        results = Counter(entry.result for entry in archive.usable)
        counted = ", ".join(f"{count} {result}" for result, count in results.items()) or "no cases"
        if preview:
            return self.stdout.write(f"Nothing was imported. Without --preview: {counted}.")

        def submit(path: PurePosixPath, details: dict[str, Any]) -> Submitted:
            with (folder / path).open("rb") as file:
                sha256 = digest_of(file)
            with tracing_refusal(CONSOLE, details["accession"], path.name, sha256):
                return submit_file(CONSOLE, folder / path, **details)

        bad = importing.send_files(archive, submit, self.progress)
        self._analyse()
        self.progress.finish()
        self.stdout.write("\n".join([*bad, f"Imported: {counted}."]))
        if faults := len(bad) + len(archive.problems):
            raise CommandError(f"Rows and files left out: {faults}. Put them right, and run it again.")

    def _analyse(self) -> None:
        """Workers that are running take their share, since each analysis is claimed once."""
        for analysis in tracked(
            list(importing.waiting_images().values_list("analysis", flat=True)), "Analysing", self.progress
        ):
            analyse_image(analysis)
            for region in queued_regions().filter(analysis=analysis).values_list("pk", flat=True):
                analyse_slide_region(region)
