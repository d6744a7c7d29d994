from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.accounts.roles import CONSOLE
from portal.learning.training_data import import_labelled
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Imports labelled images to learn from: class folders, QuPath GeoJSON or COCO."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", type=Path, help="a folder or a zip")
        parser.add_argument("--mpp", type=float, help="µm per pixel, for images that state no scale")
        when = parser.add_mutually_exclusive_group()
        when.add_argument("--preview", action="store_true", help="say what would happen, and change nothing")
        when.add_argument("--plan", default="", help="do exactly what the preview with this code showed")

    def handle(
        self, *args: Any, source: Path, mpp: float | None, preview: bool, plan: str, **options: Any
    ) -> None:
        done = import_labelled(CONSOLE, source, mpp, preview=preview, plan=plan)
        listed = [line for line in done.lines if line.reason or (preview and line.writes)]
        for text in (*listed, *done.notes, done):
            self.stdout.write(str(text))
        if preview:
            self.stdout.write(f"Nothing was imported. To do exactly this, use --plan {done.fingerprint}")
