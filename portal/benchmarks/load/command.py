"""`benchmark load`: readers and cameras at once on a real site, and a check that nothing was lost."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from django.conf import settings
from django.core.management import CommandError
from PIL import Image as Pillow

from diagnosis.datasets.drawn import draw_field
from portal.benchmarks.load.simulated_users import Camera, Reader, Worker
from portal.benchmarks.scratch import ScratchLab, scratch_lab
from portal.benchmarks.visitors import Visitor

READERS = 20
CAMERAS = 5
EXAMPLES = 10


def add_parsers(benchmarks: Any) -> None:
    about = f"{READERS} readers and {CAMERAS} cameras at once, on the kind of database that this lab uses"
    parser = benchmarks.add_parser("load", help=about)
    parser.add_argument("--seconds", type=int, default=120, help="default: 120")
    parser.set_defaults(run=run)


def run(options: dict[str, Any]) -> dict[str, Any]:
    if options["seconds"] < 1:
        raise CommandError("--seconds must be 1 or more.")
    postgres = settings.DATABASE_URL if settings.DATABASE_URL.startswith("postgres") else ""
    with scratch_lab(database_url=postgres, redis_url=settings.REDIS_URL) as site:
        site.start()
        return {"database": "PostgreSQL" if postgres else "SQLite", **drive(site, options["seconds"])}


def drive(site: ScratchLab, seconds: float) -> dict[str, Any]:
    logged = len(site.log)
    people = site.call("portal.benchmarks.load.ledger.add_people", readers=READERS, cameras=CAMERAS)
    picture = Pillow.fromarray(draw_field(0, koilocytes=2).pixels)
    cameras = [
        Camera(Visitor(site.url, token=token), n, picture) for n, token in enumerate(people["cameras"])
    ]
    readers = [Reader(Visitor(site.url, session=session), user) for user, session in people["readers"]]
    for camera in cameras:
        camera.submit()  # so that the readers have cells to begin with
    everyone: list[Worker] = [*cameras, *readers]
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(len(everyone)) as threads:
        list(threads.map(lambda worker: worker.work(until), everyone))

    writes: dict[str, list[Any]] = defaultdict(list)
    for worker in everyone:
        for kind, rows in worker.ledger.writes.items():
            writes[kind] += rows
    errors = [error for worker in everyone for error in worker.ledger.errors]
    errors += [line for line in site.log[logged:].splitlines() if " ERROR " in line]
    lost = site.call("portal.benchmarks.load.ledger.lost_writes", writes=writes)
    waits = [1000 * wait for reader in readers for wait in reader.visitor.waits]
    return {
        "passed": not (errors or lost),
        "readers": len(readers),
        "cameras": len(cameras),
        "seconds": seconds,
        "requests": sum(len(worker.visitor.waits) for worker in everyone),
        "errors": len(errors),
        "lost": len(lost),
        "writes": {kind: len(rows) for kind, rows in sorted(writes.items())},
        "told_of_a_clash": dict(sum((worker.ledger.told for worker in everyone), Counter[str]())),
        "reader_median_ms": round(np.median(waits)),
        "reader_p95_ms": round(np.percentile(waits, 95)),
        "examples": [*errors[:EXAMPLES], *lost[:EXAMPLES]],
    }
