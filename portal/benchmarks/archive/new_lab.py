"""`benchmark archive`: Mendeley LBC plays a new lab that has its slides' results, and no cell labels."""

import csv
import io
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from django.core.management import CommandError, call_command
from django.db import transaction
from PIL import Image as Pillow

from annotations.learning.runs import execute_run
from annotations.models import Study, Subject, TrainingRun
from annotations.models.learning import Split
from diagnosis.datasets import Specimen
from diagnosis.datasets.mendeley import read_mendeley
from diagnosis.labels import NORMAL
from portal.accounts.roles import CONSOLE
from portal.archive.importing import archive_cases
from portal.learning.retraining import start_training

FIGURES = ("case_auc", "abnormal_called_nilm", "normal_cleared", "normal_flagged", "sparse_called_nilm")
TEACHING = {True: 9, False: 21}  # Slides, by whether they are abnormal.
PROTOCOL = (
    "Mendeley LBC by slide, with no scale given. For each seed, the results of 30 slides (9 abnormal) teach "
    "a quick refit, and the others validate it. Figures are means over the seeds. The settings were chosen "
    "on other splits of these same slides, and only this copy's abnormal fields were rotated and zoomed."
)


def play(data: str, seeds: list[int], fields: int) -> dict[str, Any]:
    source = next((path for path in Path(data).glob("*") if path.name.lower().startswith("mendeley")), data)
    started = time.perf_counter()
    with TemporaryDirectory(prefix="cytodesk-archive-") as folder:
        _write_archive(read_mendeley(source), Path(folder), fields)
        call_command("import_archive", folder, stdout=io.StringIO())
    seconds = time.perf_counter() - started
    splits = [_split(seed) for seed in seeds]

    def means(model: str) -> dict[str, float]:
        return {name: round(float(np.mean([split[model][name] for split in splits])), 4) for name in FIGURES}

    return means("after") | {
        "before": means("before"),
        "protocol": PROTOCOL,
        "import_seconds": round(seconds, 1),
        "splits": splits,
    }


def _write_archive(specimens: list[Specimen], folder: Path, fields: int) -> None:
    slides = defaultdict(list)
    for specimen in specimens:
        slides[specimen.group].append(specimen)
    with (folder / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [("accession", "result"), *((name, own[0].published) for name, own in slides.items())]
        )
    for name, own in slides.items():
        (folder / name).mkdir()
        for number, specimen in enumerate(own[: fields or None]):
            Pillow.fromarray(specimen.load()).save(folder / name / f"{number:03}.png", compress_level=1)


@transaction.atomic
def _split(seed: int) -> dict[str, Any]:
    """The images are analysed once. All else is undone, so that the next seed starts afresh."""
    chance = np.random.default_rng(seed)
    cases = list(archive_cases().order_by("accession").values_list("patient__subject_key", "known_result"))
    Subject.objects.update(split=Split.VALIDATION)
    for abnormal, count in TEACHING.items():
        patients = [patient for patient, result in cases if (result != NORMAL) == abnormal]
        if len(patients) <= count:
            raise CommandError("This copy of Mendeley LBC has too few slides.")
        chosen = [patients[index] for index in chance.permutation(len(patients))[:count]]
        Subject.objects.filter(key__in=chosen).update(split=Split.TRAINING)
    started = time.perf_counter()
    run = start_training(CONSOLE, TrainingRun.Kind.REFIT, in_worker=False)
    execute_run(run.pk)
    seconds, run = time.perf_counter() - started, TrainingRun.objects.get(pk=run.pk)
    if not (run.comparison and run.study):
        raise CommandError(f"Seed {seed}: {run.reason}")
    before = Study.objects.get(model=run.baseline).figures
    transaction.set_rollback(True)
    return {
        "seed": seed,
        "verdict": run.comparison["verdict"],
        "refit_seconds": round(seconds, 1),
        "before": {name: before[name] for name in FIGURES},
        "after": {name: run.study.figures[name] for name in FIGURES},
    }
