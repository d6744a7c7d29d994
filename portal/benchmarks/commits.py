"""Another commit's code, to be run beside the working tree. It uses this environment's packages."""

import compileall
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management import CommandError

from diagnosis.extras import MODULES
from portal.benchmarks.scratch import PACKAGES

# Processor time is comparable only if no thread spins while it waits.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1", "LOKY_MAX_CPU_COUNT": "1"}
OURS, THEIRS = "working_tree", "commit"


def add_against_option(parser: Any, what: str) -> None:
    parser.add_argument(
        "--against", metavar="COMMIT", help=f"time {what} at this commit and in the working tree"
    )


@contextmanager
def both_trees(commit: str) -> Iterator[dict[str, Path]]:
    """The checkout is left as it is."""
    sha = _git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}").decode().strip()
    with TemporaryDirectory(prefix="cytodesk-commit-") as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=_git("archive", sha), check=True)
        _add_dropped_packages(Path(folder))
        # Compiled as an install is, so that compiling does not count as starting.
        compileall.compile_dir(folder, quiet=2)
        yield {OURS: Path(PACKAGES), THEIRS: Path(folder)}


def times(figures: dict[str, dict[str, Any]], key: str) -> float:
    """The commit's figure over the working tree's."""
    return round(figures[THEIRS][key] / figures[OURS][key], 2)


def _add_dropped_packages(tree: Path) -> None:
    """What the commit needs and this environment lacks goes beside its code, at the commit's own versions."""
    installed = {_name(each.name) for each in distributions()}
    needed = tomllib.loads((tree / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    # Neither benchmark trains, and PyTorch takes gigabytes.
    if missing := [each for each in needed if _name(each) not in {*installed, *MODULES["train"]}]:
        print(f"Installing for that commit alone: {', '.join(missing)}", file=sys.stderr)
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "-c", "constraints.txt", "--target", "."]
        if subprocess.call([sys.executable, "-m", "pip", "install", *options, *missing], cwd=tree, stdout=2):
            raise CommandError("That commit's packages could not be installed.")


def _name(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _git(*arguments: str) -> bytes:
    try:
        return subprocess.run(["git", "-C", PACKAGES, *arguments], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise CommandError("--against needs git, and a checkout whose history has that commit.") from error
