"""Shares a batch out among the processor's cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from diagnosis.methods import require_packages
from diagnosis.methods.serving import load_model
from diagnosis.model.folder import MANIFEST, Model

# A further process takes about as long to start as this many fields do, or a slide of this size.
FILES_A_PROCESS, BYTES_A_PROCESS = 6, 20_000_000

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Job = Callable[[Model, Item], Answer]


def opened_model(folder: Path | str) -> Model:
    """It is read once, and again if the folder has been written since."""
    manifest = Path(folder, MANIFEST)
    return _opened(Path(folder).absolute(), manifest.stat().st_mtime_ns if manifest.is_file() else 0)


@lru_cache(maxsize=1)
def _opened(folder: Path, written: int) -> Model:
    model = load_model(folder)
    require_packages(model.method)
    return model


def on_every_core(
    job: Job[Item, Answer],
    model: Path | str,
    items: Sequence[Item],
    files: Sequence[Path],
    jobs: int | None,
    show_done: Callable[[float], None],
) -> Iterator[Answer]:
    """The job's answer for each item, in order. `files` are all that the items hold."""
    if jobs is not None and jobs < 1:
        raise ValueError("The number of jobs must be 1 or more.")
    loaded = opened_model(model)  # A bad folder is named now, and not by each process.
    most = min(len(items), jobs or _worth_starting(files))
    answers = _in_processes(job, loaded, items, most) if most > 1 else (job(loaded, item) for item in items)
    return _counted(answers, len(items), show_done) if len(items) > 1 else answers


def _worth_starting(files: Sequence[Path]) -> int:
    size = sum(os.path.getsize(path) for path in files if os.path.isfile(path))  # noqa: PTH113, PTH202
    if (worth := max(len(files) // FILES_A_PROCESS, size // BYTES_A_PROCESS)) < 2:
        return 1
    from joblib import cpu_count  # One field starts without it.

    return min(worth, cpu_count())


def _in_processes(
    job: Job[Item, Answer], model: Model, items: Sequence[Item], count: int
) -> Iterator[Answer]:
    # Unlike multiprocessing, joblib works in a notebook, and gives each process its share of the threads.
    from joblib import Parallel, delayed

    calls = (delayed(_call)(job, model.folder, Path.cwd(), item) for item in items)
    return Parallel(count, return_as="generator", batch_size=1)(calls)


def _call(job: Job[Item, Answer], folder: Path, here: Path, item: Item) -> Answer:
    os.chdir(here)  # joblib keeps its processes for later calls, and the caller may have moved since.
    return job(opened_model(folder), item)


def _counted(answers: Iterator[Answer], total: int, show_done: Callable[[float], None]) -> Iterator[Answer]:
    show_done(0)
    for done, answer in enumerate(answers, 1):
        show_done(done / total)
        yield answer
