"""`benchmark speed --against`: two commits' own `predict`, taking each field in turn."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from django.core.management import CommandError
from PIL import Image

from diagnosis.cells.matching import MATCH_MICRONS, match, points_of
from diagnosis.datasets import Specimen
from diagnosis.labels import HIGH_GRADE, NORMAL
from diagnosis.progress import Progress, tracked
from portal.benchmarks.commits import ONE_THREAD, OURS, THEIRS, both_trees, times
from portal.benchmarks.scratch import ScratchLab, program_in

CROWD = 4  # The crowded field is the fullest one, repeated this many times each way.

# After each result the command says what it has used so far, and waits for its next turn.
IN_TURNS = """
import io, json, resource, sys, time
class InTurns(io.StringIO):
    def write(self, line):
        most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps([time.process_time(), most, json.loads(line)]), file=sys.__stdout__, flush=True)
        sys.stdin.readline()
sys.stdin.readline()
sys.stdout = InTurns()
"""

Turn = tuple[float, int, Any]  # Processor seconds, the most bytes in memory, and a file's result.


def compare(commit: str, fields: Sequence[Specimen], progress: Progress) -> dict[str, Any]:
    scale = fields[0].microns_per_pixel
    assert scale
    # It makes every network load, those of the second looks too.
    gravest = max(fields, key=lambda field: sum(mark.label in HIGH_GRADE for mark in field.marks))
    crowded = np.tile(max(fields, key=lambda field: len(field.marks)).load(), (CROWD, CROWD, 1))
    with both_trees(commit) as trees, TemporaryDirectory(prefix="cytodesk-speed-") as folder:
        files = [Path(folder, f"{number}.jpg") for number in range(len(fields) + 2)]
        for path, field in zip(files, [fields[0], gravest, *fields], strict=True):
            Image.fromarray(field.load()).save(path, quality=95)
        Image.fromarray(crowded).save(crowd := Path(folder, "crowded.jpg"), quality=95)
        turns = _in_turns(trees, files, scale, "Fields", progress)
        crowds = _in_turns(trees, [crowd], scale, "A crowded field", progress)
    results = {name: [turn[2] for turn in own[2:]] for name, own in turns.items()}
    figures = {
        name: {
            "seconds_a_field": round((own[-1][0] - own[1][0]) / len(fields), 3),
            "seconds_for_one_field": round(own[0][0], 2),
            "crowded_field_mb": round(crowds[name][0][1] / 1e6),
            "crowded_field_cells": len(crowds[name][0][2].cells),
        }
        for name, own in turns.items()
    }
    return {
        "times_commit": times(figures, "seconds_a_field"),
        "times_commit_for_one_field": times(figures, "seconds_for_one_field"),
        **losses(results[OURS], results[THEIRS], MATCH_MICRONS / scale),
        **figures,
        "against": commit,
        "fields": len(fields),
        "clock": "processor time",
    }


def losses(results: Sequence[Any], references: Sequence[Any], within: float) -> dict[str, int]:
    """A cell that the commit flags is lost if the working tree does not find it, or calls it normal."""
    counts = Counter[str]()
    for result, reference in zip(results, references, strict=True):
        twins = match(points_of(reference.cells), points_of(result.cells), within)
        for cell, twin in zip(reference.cells, twins.tolist(), strict=True):
            if cell.label != NORMAL:
                kind = "high_grade" if cell.label in HIGH_GRADE else "other"
                counts[f"{kind}_flagged"] += 1
                counts[f"{kind}_lost"] += twin < 0 or result.cells[twin].label == NORMAL
        counts["fields_newly_nilm"] += result.suggestion == NORMAL != reference.suggestion
    keys = ("high_grade_flagged", "high_grade_lost", "other_flagged", "other_lost", "fields_newly_nilm")
    return {key: counts[key] for key in keys}


def _in_turns(
    trees: dict[str, Path], files: Sequence[Path], scale: float, stage: str, progress: Progress
) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {name: [] for name in trees}
    with ExitStack() as stack:
        running = {name: stack.enter_context(_predict(tree, files, scale)) for name, tree in trees.items()}
        for _ in tracked(files, stage, progress):
            for name, (command, log) in running.items():
                assert command.stdin and command.stdout
                print(file=command.stdin, flush=True)
                if not (line := command.stdout.readline()):
                    raise CommandError(f"`predict` failed in the {name}.\n{log.read_text()}")
                turns[name].append(json.loads(line, object_hook=lambda keys: SimpleNamespace(**keys)))
                if (result := turns[name][-1][2]).status in ("refused", "failed"):
                    raise CommandError(f"`predict` failed in the {name}. {result.reason}")
    return turns


@contextmanager
def _predict(tree: Path, files: Sequence[Path], scale: float) -> Iterator[tuple[subprocess.Popen[str], Path]]:
    with (
        TemporaryDirectory(prefix="cytodesk-scratch-") as folder,
        (log := Path(folder, "log")).open("w") as errors,
    ):
        lab = ScratchLab(Path(folder), ONE_THREAD, program_in(tree, IN_TURNS))
        arguments = [*lab.program, "predict", "--json", f"--mpp={scale}", *files]
        with subprocess.Popen(
            arguments,
            env=lab.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as command:
            try:
                yield command, log
            finally:
                command.kill()
