"""`benchmark slides --against`: two commits' own `serve`, at rest and then on the same slide at once."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil
import requests
from django.conf import settings
from django.core.management import CommandError

from diagnosis.datasets import Specimen
from diagnosis.labels import NORMAL
from portal.benchmarks.commits import ONE_THREAD, OURS, both_trees, times
from portal.benchmarks.sampling import spread
from portal.benchmarks.scratch import ScratchLab, program_in, scratch_lab
from portal.benchmarks.slides.tiling import COVERED, as_scanned, smear_layout, write_slide

LARGEST = 0.5  # gigapixels: a larger slide does not fit in one request
ABNORMAL_EVERY = 10
SECONDS_FOR_A_SLIDE = 3600


def compare(commit: str, specimens: Sequence[Specimen], gigapixels: float) -> dict[str, Any]:
    if gigapixels > LARGEST:
        raise CommandError(f"With --against, the first of --gigapixels is at most {LARGEST}.")
    count = max(1, int((smear_layout(gigapixels * 1e9, 1, COVERED) == 0).sum()))
    fields = [as_scanned(each.load()) for each in mostly_normal(specimens, count)]
    servers = {"database_url": settings.DATABASE_URL, "redis_url": settings.REDIS_URL}
    with ExitStack() as stack:
        labs = {
            name: stack.enter_context(scratch_lab(None, program=program_in(tree), **servers, **ONE_THREAD))
            for name, tree in stack.enter_context(both_trees(commit)).items()
        }
        folder = labs[OURS].folder
        warm_up = write_slide(folder / "warm-up.tif", fields, [[0]])  # type: ignore[arg-type]
        slide = write_slide(folder / "slide.tif", fields, smear_layout(gigapixels * 1e9, count, COVERED))
        # At once, so that whatever else the machine does slows both alike.
        with ThreadPoolExecutor(len(labs)) as pool:
            figures = dict(
                zip(labs, pool.map(lambda lab: _measure(lab, warm_up, slide), labs.values()), strict=True)
            )
    return {
        "times_commit": times(figures, "seconds"),
        **figures,
        "against": commit,
        "gigapixels": gigapixels,
        "fields": count,
        "clock": "processor time",
        "database": "postgresql" if settings.DATABASE_URL else "sqlite",
    }


def mostly_normal(specimens: Sequence[Specimen], count: int) -> list[Specimen]:
    """Nine fields in ten have only normal marks."""
    normal, abnormal = (
        [each for each in specimens if all(mark.label == NORMAL for mark in each.marks) == kind]
        for kind in (True, False)
    )
    if not (normal and abnormal):
        raise CommandError("This needs both normal and abnormal fields.")
    lesions = spread(abnormal, max(1, count // ABNORMAL_EVERY))
    normal = spread(normal, count)
    return [
        lesions[place // ABNORMAL_EVERY % len(lesions)]
        if place % ABNORMAL_EVERY == ABNORMAL_EVERY - 1
        else normal[place % len(normal)]
        for place in range(count)
    ]


def _measure(lab: ScratchLab, warm_up: Path, slide: Path) -> dict[str, Any]:
    token = lab.run("token", "scanner").split()[-1]  # This also makes the database.
    lab.start()
    before = 0.0
    while (used := _seconds(lab)) - before > 0.3:  # Workers may still be starting.
        before = used
        time.sleep(2)
    idle = {
        "seconds_to_start": round(used, 1),
        "idle_processes": len(_processes(lab)),
        "idle_mb": round(sum(each.memory_info().rss for each in _processes(lab)) / 1e6),
        "idle_mb_counting_shared_once": round(
            sum(each.memory_full_info().pss for each in _processes(lab)) / 1e6
        ),
    }
    _assess(lab, token, warm_up)
    before = _seconds(lab)
    result = _assess(lab, token, slide)
    return {
        "seconds": round(_seconds(lab) - before, 1),
        "cells": result["whole_slide"]["squamous_cells"],
        "suggestion": result["suggestion"],
        **idle,
    }


def _assess(lab: ScratchLab, token: str, slide: Path) -> dict[str, Any]:
    images = f"{lab.url}/api/v1/images/"
    ask: dict[str, Any] = {
        "headers": {"Authorization": f"Bearer {token}"},
        "params": {"wait": 60},
        "timeout": 300,
    }
    form = {"accession": slide.stem, "patient_id": "bench", "kind": "slide"}
    result = requests.post(images, form, files={"file": slide.read_bytes()}, **ask).json()
    deadline = time.monotonic() + SECONDS_FOR_A_SLIDE
    while result.get("status") == "queued" and time.monotonic() < deadline:
        result = requests.get(f"{images}{result['id']}/", **ask).json()
    if result.get("status") != "assessed" or result["whole_slide"]["regions_failed"]:
        raise CommandError(f"The slide was not assessed in full. {result.get('reason') or result}\n{lab.log}")
    return result


def _processes(lab: ScratchLab) -> list[psutil.Process]:
    serve = psutil.Process(lab.process.pid)
    return [serve, *serve.children(recursive=True)]


def _seconds(lab: ScratchLab) -> float:
    """Of `serve` and all that it has started."""
    total = 0.0
    for process in _processes(lab):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total
