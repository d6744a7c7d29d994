from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotations.errors import Refused
from annotations.models import Snapshot
from portal.accessioning.orders import find_case
from portal.accounts.roles import CONSOLE
from portal.learning.training_data import LAYOUTS, export_case, export_snapshot, take_snapshot
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Writes the confirmed labels and their images as a zip, with no identity in it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("zip", type=Path, help="the file to write; it must not exist yet")
        parser.add_argument("--layout", choices=LAYOUTS, default="folders")
        what = parser.add_mutually_exclusive_group()
        what.add_argument(
            "--snapshot", type=int, metavar="NUMBER", help="an earlier snapshot (default: a new one)"
        )
        what.add_argument("--case", metavar="ACCESSION", help="one case")

    def handle(self, *args: Any, **options: Any) -> None:
        target: Path = options["zip"]
        with target.open("xb") as file:
            try:
                file.writelines(self._pieces(options))
            except BaseException:
                target.unlink()
                raise
        self.stdout.write(str(target))

    def _pieces(self, options: dict[str, Any]) -> Iterator[bytes]:
        if options["case"] is not None:
            if not (case := find_case(options["case"])):
                raise Refused("There is no case with that accession number.")
            return export_case(CONSOLE, case, options["layout"])
        if options["snapshot"] is None:
            return export_snapshot(CONSOLE, take_snapshot(CONSOLE), options["layout"])
        if not (snapshot := Snapshot.objects.filter(pk=options["snapshot"]).first()):
            raise Refused("There is no snapshot with that number.")
        return export_snapshot(CONSOLE, snapshot, options["layout"])
