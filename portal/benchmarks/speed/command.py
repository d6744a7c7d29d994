"""`benchmark speed`: the options."""

from pathlib import Path
from typing import Any

from django.core.management import CommandError

from diagnosis.datasets import read_cric
from diagnosis.extras import require_extra
from diagnosis.methods.serving import load_model
from diagnosis.model.folder import STARTER
from portal.benchmarks.commits import add_against_option
from portal.benchmarks.sampling import spread
from portal.benchmarks.speed.against import compare
from portal.learning.public_sets import read_set


def add_parsers(benchmarks: Any) -> None:
    parser = benchmarks.add_parser("speed", help="how fast fields are analysed, against PyTorch")
    parser.add_argument("data", type=Path, help="CRIC as a folder or a zip, or a folder that holds it")
    parser.add_argument("--fields", type=int, default=40, help="at most (default: 40)")
    parser.add_argument(
        "--plain-fields", type=int, default=5, help="of those, for the slow plain version (default: 5)"
    )
    parser.add_argument("--threads", type=int, default=1, help="for every contestant (default: 1)")
    parser.add_argument("--model", type=Path, default=STARTER, metavar="FOLDER", help="default: the starter")
    add_against_option(parser, "`predict`")
    parser.set_defaults(run=run)


def run(options: dict[str, Any]) -> dict[str, Any]:
    if min(options["fields"], options["plain_fields"], options["threads"]) < 1:
        raise CommandError("--fields, --plain-fields and --threads must be 1 or more.")
    if not (fields := read_set(options["data"], "cric") or read_cric(options["data"])):
        raise CommandError(f"{options['data']} has no marked fields.")
    if options["against"]:
        if options["model"] != STARTER or options["threads"] != 1:
            raise CommandError("With --against, each side runs its own starter on one thread.")
        return compare(options["against"], spread(fields, options["fields"]), options["progress"])
    require_extra("train", "The comparison with PyTorch")
    from portal.benchmarks.speed.timing import measure_speed

    settings = {name: options[name] for name in ("plain_fields", "threads", "progress")}
    return measure_speed(load_model(options["model"]), spread(fields, options["fields"]), **settings)
