import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from portal.intake import slide_benchmark
from portal.learning import loop_benchmark, speed_benchmark
from portal.scale import load, pages

# Each adds its parsers, whose defaults name a `run` function and perhaps a `table` for its result.
PARTS = (speed_benchmark, loop_benchmark, slide_benchmark, pages, load)


class Command(BaseCommand):
    help = "Measures Cytodesk on public or made-up data. It never touches this lab's own database or files."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        benchmarks = parser.add_subparsers(dest="benchmark", required=True)
        for part in PARTS:
            part.add_parsers(benchmarks)
        for benchmark in benchmarks.choices.values():
            benchmark.add_argument("--json", action="store_true", help="print one JSON object")

    def handle(self, *args: Any, **options: Any) -> None:
        result = options["run"](options)
        self.stdout.write((json.dumps if options["json"] else options.get("table", _lines))(result))


def _lines(result: dict[str, Any]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in result.items())
