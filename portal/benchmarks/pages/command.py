"""`benchmark pages`: the same visits to a small lab and to a large one, in turn, on two real sites."""

import sys
import time
from contextlib import ExitStack
from statistics import median
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from portal.benchmarks.scratch import beside, on_server, scratch_lab
from portal.benchmarks.visitors import Visitor
from portal.benchmarks.visits import Visits, visits

SMALL = {"cases": 100, "cells": 600}
LARGE = {"cases": 100_000, "cells": 60_000}
KEPT = "cytodesk_benchmark_pages"
RATIOS = ("worklist", "search", "open_case", "other")


def add_parsers(benchmarks: Any) -> None:
    parser = benchmarks.add_parser(
        "pages", help="how much slower pages are in a large lab (needs PostgreSQL)"
    )
    parser.add_argument("--repeats", type=int, default=9, help="of each visit (default: 9)")
    parser.add_argument("--fresh", action="store_true", help=f"seed the database {KEPT} again")
    parser.set_defaults(run=run, table=table)


def run(options: dict[str, Any]) -> dict[str, Any]:
    if not (url := settings.DATABASE_URL).startswith("postgres"):
        raise CommandError("Set DATABASE_URL to a PostgreSQL server. The database it names is not changed.")
    if options["repeats"] < 1:
        raise CommandError("--repeats must be 1 or more.")
    if options["fresh"]:
        on_server(url, f"DROP DATABASE IF EXISTS {KEPT}")
    if not on_server(url, "SELECT FROM pg_database WHERE datname = %s", KEPT):
        print(f"Seeding the database {KEPT}, which takes minutes and is kept.", file=sys.stderr)
        on_server(url, f"CREATE DATABASE {KEPT}")
    with ExitStack() as stack:
        plans, sizes = [], {}
        for name, size, where in (
            ("small", SMALL, {"database_url": url}),
            ("large", LARGE, {"DATABASE_URL": beside(url, KEPT)}),
        ):
            site = stack.enter_context(scratch_lab(None, **where))
            lab = site.call("portal.benchmarks.pages.seeding.prepare", **size)
            site.start("--no-workers")
            reader, admin = (Visitor(site.url, session=lab[who]) for who in ("reader", "admin"))
            plans.append(visits(reader, admin, lab))
            sizes[name] = {"cases": lab["cases"], "cells": lab["cells"], "cells_opened": size["cells"]}
        small, large = plans
        timed = {group: _time(small[group], large[group], options["repeats"]) for group in small}
    worst = {group: max(visit["ratio"] for visit in timed[group].values()) for group in RATIOS}
    worst["models"] = max(timed["other"][name]["ratio"] for name in ("models", "training data"))
    return {**worst, **sizes, "visits": timed}


def _time(small: Visits, large: Visits, repeats: int) -> dict[str, dict[str, float]]:
    timed = {}
    for name in small:
        seconds: list[list[float]] = [[], []]
        for _ in range(1 + repeats):
            for visit, taken in zip((small[name], large[name]), seconds, strict=True):
                started = time.perf_counter()
                visit()
                taken.append(time.perf_counter() - started)
        few, many = (1000 * median(taken[1:]) for taken in seconds)  # the first warms the caches
        timed[name] = {"small_ms": round(few, 1), "large_ms": round(many, 1), "ratio": round(many / few, 2)}
    return timed


def table(result: dict[str, Any]) -> str:
    row = "{:<12}{:<54}{:>10}{:>10}{:>7}".format
    lines = [row("", "", "Small, ms", "Large, ms", "Ratio")]
    for group, timed in result["visits"].items():
        lines += [row(group, name, *visit.values()) for name, visit in timed.items()]
    return "\n".join([*lines, "", *(f"Worst ratio, {group}: {result[group]}" for group in RATIOS)])
