"""`benchmark slides`: slides of tiled CRIC fields, through real one-core workers in a scratch lab."""

import os
import resource
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from annotations.analysis.slide_map import slide_figures
from annotations.models import Analysis
from diagnosis.datasets import Specimen
from diagnosis.datasets.cric import read_cric
from diagnosis.model.folder import starter
from diagnosis.results import Pixels
from portal.accounts.roles import CONSOLE
from portal.benchmarks.commits import add_against_option
from portal.benchmarks.scratch import ScratchLab, scratch_lab
from portal.benchmarks.slides.against import compare
from portal.benchmarks.slides.first_stage import first_stage_losses
from portal.benchmarks.slides.tiling import COVERED, as_scanned, smear_layout, write_slide
from portal.intake.submitting import submit_file
from portal.learning.public_sets import read_set

PARTS = ("sizes", "workers", "full", "first-stage")
SECONDS_WITHOUT_PROGRESS = 600


def add_parsers(subparsers: Any) -> None:
    parser = subparsers.add_parser("slides", help="time whole slides on real workers")
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder with cric/ in it, or CRIC itself")
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS[:2], help="default: sizes workers. full is slow"
    )
    parser.add_argument(
        "--gigapixels",
        nargs=3,
        type=float,
        default=(0.1, 1, 5),
        metavar=("SMALL", "LARGE", "FULL"),
        help="default: 0.1 1 5",
    )
    add_against_option(parser, "`serve` on a SMALL slide of nine tenths normal fields")
    parser.set_defaults(run=run)


def run(options: dict[str, Any]) -> dict[str, Any]:
    parts, (small, large, full) = set(options["parts"]), options["gigapixels"]
    if not 0 < min(small, large, full) <= max(small, large, full) <= 50:
        raise CommandError("Each size must be more than 0, and at most 50 gigapixels.")
    if not shutil.which("taskset"):
        raise CommandError("This needs Linux's taskset, to give each worker one core.")
    specimens = read_set(options["data"], "cric") or read_cric(options["data"])
    if options["against"]:
        return compare(options["against"], specimens, small)
    screened = {"first_stage": first_stage_losses(starter(), specimens)} if "first-stage" in parts else {}
    if parts == {"first-stage"}:
        return screened
    # As many fields as the small slide holds, so that every slide has the same mix of them.
    fields = _fields(specimens, max(1, int((smear_layout(small * 1e9, 1, COVERED) == 0).sum())))
    cores = sorted(os.sched_getaffinity(0))
    servers = {"database_url": settings.DATABASE_URL, "redis_url": settings.REDIS_URL}
    runs = {}
    with scratch_lab(**servers, OMP_NUM_THREADS="1") as lab:

        def timed(name: str, gigapixels: float) -> dict[str, Any]:
            print(f"{name}: {gigapixels:g} gigapixels", file=sys.stderr)
            path = lab.folder / "slide.tif"
            write_slide(path, fields, smear_layout(gigapixels * 1e9, len(fields), COVERED))
            return lab.call(f"{__name__}.time_slide", path=str(path), accession=name)

        _add_worker(lab, cores[0])
        timed("warm-up", min(small, 0.003))
        if "sizes" in parts:
            runs["small"] = timed("small", small)
        if parts & {"sizes", "workers"}:
            runs["large"] = timed("large", large)
        if parts & {"workers", "full"}:
            _add_worker(lab, cores[-1])
            timed("second-warm-up", small)
        if "workers" in parts:
            runs["large_two_workers"] = timed("large-two-workers", large)
        if "full" in parts:
            runs["full_two_workers"] = timed("full-two-workers", full)

    def ratio(slower: str, faster: str) -> float | None:
        return round(runs[slower]["seconds"] / runs[faster]["seconds"], 2) if faster in runs else None

    return {
        "large_over_small": ratio("large", "small"),
        "two_workers_speedup": ratio("large", "large_two_workers"),
        # Of the largest process that the scratch lab has run.
        "peak_worker_mb": round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6),
        "cores": min(len(cores), 2),
        "database": "postgresql" if settings.DATABASE_URL else "sqlite",
        "broker": "redis" if settings.REDIS_URL else "folder",
        **runs,
        **screened,
    }


def _fields(specimens: list[Specimen], count: int) -> list[Pixels]:
    return [as_scanned(one.load()) for one in specimens[:: max(1, len(specimens) // count)][:count]]


def _add_worker(lab: ScratchLab, core: int) -> None:
    lab.spawn("serve", "--no-web", "--queues", "slides", prefix=["taskset", "--cpu-list", str(core)])


def time_slide(path: str, accession: str) -> dict[str, Any]:
    """Runs in the scratch lab. `seconds` goes from the slide's being accepted to its suggestion."""
    started = time.monotonic()
    image = submit_file(
        CONSOLE, Path(path), kind="slide", name="slide.tif", accession=accession, patient_id="bench"
    ).image
    storing, analysis = time.monotonic() - started, image.analysis
    assert analysis
    waiting, changed_at = -1, time.monotonic()
    while analysis.status == Analysis.Status.QUEUED:
        time.sleep(1)
        analysis.refresh_from_db()
        if (now := analysis.regions.filter(status="queued").count()) != waiting:
            waiting, changed_at = now, time.monotonic()
        if time.monotonic() - changed_at > SECONDS_WITHOUT_PROGRESS:
            raise CommandError("The workers have stopped.")
    figures = slide_figures(image)
    if analysis.status != Analysis.Status.ASSESSED or figures["regions_failed"] or not analysis.finished_at:
        raise CommandError(f"The slide was not assessed in full. {analysis.reason}")
    return {
        "gigapixels": round(image.width * image.height / 1e9, 3),
        "megabytes": round(Path(path).stat().st_size / 1e6),
        "regions": figures["regions"],
        "cells": image.cells.count(),
        "seconds": round((analysis.finished_at - analysis.created_at).total_seconds(), 1),
        "seconds_to_store": round(storing, 1),
    }
