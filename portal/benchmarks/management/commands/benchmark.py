import json
from argparse import ArgumentParser
from importlib import import_module
from typing import Any

from diagnosis.extras import MissingExtra, require_extra
from portal.server.command import LabCommand

# Each adds its parser, whose defaults name a `run` function and perhaps a `table` for its result.
PARTS = ("speed", "loop", "archive", "slides", "pages", "load")


class Command(LabCommand):
    help = "Measures Cytodesk on public or made-up data. It never touches this lab's own database or files."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        try:
            require_extra("benchmarks", "Every benchmark")
        except MissingExtra as missing:
            raise SystemExit(missing) from None
        benchmarks = parser.add_subparsers(dest="benchmark", required=True)
        for part in PARTS:
            import_module(f"portal.benchmarks.{part}.command").add_parsers(benchmarks)
        for benchmark in benchmarks.choices.values():
            benchmark.add_argument("--json", action="store_true", help="print one JSON object")

    def handle(self, *args: Any, **options: Any) -> None:
        result = options["run"](options | {"progress": self.progress})
        self.progress.finish()
        self.stdout.write((json.dumps if options["json"] else options.get("table", _lines))(result))


def _lines(result: dict[str, Any]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in result.items())
