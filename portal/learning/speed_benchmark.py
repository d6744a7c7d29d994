"""`benchmark speed`: the options. The timing is in diagnosis.speed."""

from pathlib import Path
from typing import Any

from django.core.management import CommandError

from diagnosis.datasets import UnreadableDataset, read_cric
from diagnosis.model import STARTER, Model, UnreadableModel
from diagnosis.progress import ProgressBars
from diagnosis.reading import RefusedImage


def add_parsers(benchmarks: Any) -> None:
    parser = benchmarks.add_parser("speed", help="how fast fields are analysed, against PyTorch")
    parser.add_argument("data", type=Path, help="CRIC as a folder or a zip, or a folder that holds it")
    parser.add_argument("--fields", type=int, default=40, help="at most (default: 40)")
    parser.add_argument(
        "--plain-fields", type=int, default=5, help="of those, for the slow plain version (default: 5)"
    )
    parser.add_argument("--threads", type=int, default=1, help="for every contestant (default: 1)")
    parser.add_argument("--model", type=Path, default=STARTER, metavar="FOLDER", help="default: the starter")
    parser.set_defaults(run=run)


def run(options: dict[str, Any]) -> dict[str, Any]:
    if min(options["fields"], options["plain_fields"], options["threads"]) < 1:
        raise CommandError("--fields, --plain-fields and --threads must be 1 or more.")
    data, progress = options["data"], ProgressBars()
    try:
        fields = read_cric(next((path for path in (data / "cric", data / "cric.zip") if path.exists()), data))
        if not fields:
            raise CommandError(f"{data} has no marked fields.")
        model = Model.load(options["model"])

        from diagnosis.speed.benchmark import measure_speed, spread  # the other benchmarks need no torch

        return measure_speed(
            model,
            spread(fields, options["fields"]),
            plain_fields=options["plain_fields"],
            threads=options["threads"],
            progress=progress,
        )
    except (UnreadableDataset, UnreadableModel, RefusedImage) as error:
        raise CommandError(str(error)) from error
    finally:
        progress.finish()
