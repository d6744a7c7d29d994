import json
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from django.core.management import CommandError

from portal.learning.effort import add_effort_option
from portal.server.command import LabCommand


class MeasuringCommand(LabCommand):
    """What `evaluate` and `score` share. Each gives its results with their text."""

    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print each result as one line of JSON")
        add_effort_option(parser)

    def measure(self, options: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            for result, text in self.measure(options):
                self.progress.finish()
                self.stdout.write(json.dumps(result) if options["json"] else text)
        except KeyboardInterrupt:
            raise CommandError("Stopped. Run the same command again to resume.", returncode=130) from None
