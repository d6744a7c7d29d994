"""`benchmark archive`: the options and the output. The lab itself is played in a scratch folder."""

from pathlib import Path
from typing import Any

from django.core.management import CommandError

from portal.benchmarks.archive.new_lab import FIGURES
from portal.benchmarks.scratch import scratch_lab


def add_parsers(benchmarks: Any) -> None:
    parser = benchmarks.add_parser("archive", help="what a new lab gains from 30 old cases' results")
    parser.add_argument("data", type=Path, help="Mendeley LBC, or a folder that holds mendeley-lbc")
    parser.add_argument("--seeds", type=int, default=5, help="how many splits (default: 5)")
    parser.add_argument("--seed", type=int, default=0, help="the first split's seed (default: 0)")
    parser.add_argument(
        "--fields", type=int, default=0, help="use only this many of a slide, for a quick trial"
    )
    parser.set_defaults(run=run, table=_table)


def run(options: dict[str, Any]) -> dict[str, Any]:
    if not options["data"].exists():
        raise CommandError(f"{options['data']} does not exist.")
    if options["seeds"] < 1 or min(options["seed"], options["fields"]) < 0:
        raise CommandError("--seeds must be 1 or more, and --seed and --fields cannot be negative.")
    seeds = list(range(options["seed"], options["seed"] + options["seeds"]))
    with scratch_lab() as lab:
        plan = {"data": str(options["data"].resolve()), "seeds": seeds, "fields": options["fields"]}
        return lab.call("portal.benchmarks.archive.new_lab.play", **plan)


def _table(result: dict[str, Any]) -> str:
    lines = [f"{name:<24}{result['before'][name]:>8.3f}{result[name]:>8.3f}" for name in FIGURES]
    verdicts = ", ".join(split["verdict"] for split in result["splits"])
    return "\n".join(
        [result["protocol"], "", f"{'':<24}{'Before':>8}{'After':>8}", *lines, "", f"The gate: {verdicts}"]
    )
