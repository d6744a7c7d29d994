from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.accounts.roles import CONSOLE
from portal.demo.cases import load_demo
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Loads demo cases: real ones from a CRIC folder, else drawn ones, marked as drawn."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", nargs="?", type=Path, help="The CRIC data set, as a folder or a zip.")

    def handle(self, *args: Any, folder: Path | None, **options: Any) -> None:
        cases = load_demo(CONSOLE, folder)
        for case in cases:
            self.stdout.write(f"{case.accession}\t{case.image_count} {'drawn' if case.is_drawn else 'CRIC'}")
        self.stderr.write("The fields are analysed as soon as `serve` is running.", style_func=str)
