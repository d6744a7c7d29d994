"""`benchmark loop`: SIPaKMeD plays a new lab, and its published labels play the pathologist.

The networks see each cell once. After that, every step works on the features that the analysis stored.
"""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

import numpy as np
from django.core.management import CommandError
from django.db import transaction
from PIL import Image as Pillow
from tqdm import tqdm

from annotations.analysis import versions
from annotations.analysis.analysing import analyse
from annotations.analysis.images import add_image
from annotations.errors import Refused
from annotations.learning.runs import execute_run
from annotations.learning.teaching import teaching_queue
from annotations.models import Cell, Image, ModelVersion, Slide, TrainingRun
from annotations.review import reviewing
from diagnosis.datasets import Specimen
from diagnosis.evaluation.metrics import auc
from diagnosis.labels import ABNORMAL
from diagnosis.model.folder import Model
from diagnosis.pipeline import describe
from diagnosis.results import Array
from portal.accounts.roles import CONSOLE
from portal.learning.public_sets import read_set
from portal.learning.retraining import CONSOLE_READER, promote, start_training

TEST_SHARE = 0.3
REFITS_AT = (50, 100, 200, 400)
UNJUDGED_SCORE = 0.5
REASON = "Benchmark: SIPaKMeD has no cell that is graded as high."
PROTOCOL = (
    "SIPaKMeD cells with no scale given, normal against abnormal. 30% of each class's fields are the test "
    "and are never reviewed; the set has no patient ids, so a field stands for a patient. Reviews include "
    "those that go to validation. CRIC is scored on groups that the starter's networks and SVM were not "
    "fitted on."
)
SEEN = " This model has learnt from SIPaKMeD, so it is no new lab and the figures overstate. See --model."


@dataclass(frozen=True)
class Exam:
    features: Array
    abnormal: list[bool]  # of the cells with features, and then of those that could not be assessed

    def auc(self) -> float:
        scores = versions.load(versions.live_version()).predict(self.features).abnormal
        unjudged = [UNJUDGED_SCORE] * (len(self.abnormal) - len(scores))
        return auc(self.abnormal, [*scores, *unjudged])


def play(
    data: str, model: str, reviews: list[int], crops: int, seed: int, random_too: bool
) -> dict[str, Any]:
    if Image.objects.exists():
        raise CommandError("The benchmark needs an empty lab.")
    cells, cric = read_set(Path(data), "sipakmed"), read_set(Path(data), "cric")
    if not (cells and cric):
        raise CommandError(f"{data} must hold sipakmed and cric, each as a folder or a zip.")
    first = versions.register(Model.load(model), ModelVersion.Origin.STARTER, live=True)
    to_review, to_test = split_by_field(cells, crops, seed)
    if len(to_review) < reviews[-1]:
        raise CommandError(
            f"There are only {len(to_review)} cells to review, and {reviews[-1]} were asked for."
        )
    home = _cric_exam(cric, crops)
    answers = {image.pk: specimen.marks[0].label for specimen, image in _upload(to_review, "Cells to review")}
    new_lab = _lab_exam(_upload(to_test, "Cells to test on"))

    stops = sorted({*reviews, *(stop for stop in REFITS_AT if stop < reviews[-1])})
    orders = {"teaching_queue": None, **({"random": np.random.default_rng(seed)} if random_too else {})}
    curves = {order: _curve(answers, stops, new_lab, home, shuffle) for order, shuffle in orders.items()}
    reported = [step for step in curves["teaching_queue"] if step["reviews"] in (0, *reviews)]
    return {
        "auc_after_reviews": {str(step["reviews"]): step["auc"] for step in reported},
        "cric_auc_drop": reported[0]["cric_auc"] - min(step["cric_auc"] for step in reported[1:]),
        "protocol": PROTOCOL + SEEN * ("sipakmed" in first.card["trained_on"]),
        "model": versions.live_version().name,
        "test_cells": len(new_lab.abnormal),
        "test_cells_not_assessed": len(new_lab.abnormal) - len(new_lab.features),
        "cric_cells": len(home.abnormal),
        "curves": curves,
    }


def split_by_field(cells: Sequence[Specimen], crops: int, seed: int) -> tuple[list[Specimen], list[Specimen]]:
    by_class = defaultdict(set)
    for cell in cells:
        by_class[cell.name.split("/")[0]].add(cell.group)
    share, shuffle = min(crops / len(cells), 1) or 1, np.random.default_rng(seed)
    testing, reviewed = set(), set()
    for _, groups in sorted(by_class.items()):
        fields = shuffle.permutation(sorted(groups))[: max(round(share * len(groups)), 2)].tolist()
        cut = max(round(TEST_SHARE * len(fields)), 1)
        testing |= set(fields[:cut])
        reviewed |= set(fields[cut:])
    return [cell for cell in cells if cell.group in reviewed], [
        cell for cell in cells if cell.group in testing
    ]


def _upload(specimens: Sequence[Specimen], title: str) -> list[tuple[Specimen, Image]]:
    uploaded = []
    for specimen in tqdm(specimens, desc=title, mininterval=2):
        file = io.BytesIO()
        Pillow.fromarray(specimen.load()).save(file, "PNG", compress_level=1)
        slide, _ = Slide.objects.get_or_create(subject=uuid5(NAMESPACE_OID, specimen.group))
        image, _ = add_image(slide, file.getvalue(), kind=Image.Kind.CELL)
        assert image.analysis_id
        analyse(image.analysis_id)
        uploaded.append((specimen, image))
    return uploaded


def _lab_exam(uploaded: list[tuple[Specimen, Image]]) -> Exam:
    cells = Cell.objects.select_related("prediction")
    vectors = {cell.image_id: cell.prediction.vector for cell in cells if cell.prediction}
    judged_first = sorted(uploaded, key=lambda pair: pair[1].pk not in vectors)
    features = [vectors[image.pk] for _, image in judged_first if image.pk in vectors]
    if not features:
        raise CommandError("None of the test cells could be assessed.")
    return Exam(np.stack(features), [specimen.marks[0].label in ABNORMAL for specimen, _ in judged_first])


def _cric_exam(cric: Sequence[Specimen], crops: int) -> Exam:
    starter = versions.load(versions.live_version())
    unseen = [field for field in cric if field.group in starter.card["calibration_groups"]]
    if crops:  # the most evenly mixed fields, so that even a few hold both kinds of cell
        unseen.sort(key=lambda field: abs(np.mean([mark.label in ABNORMAL for mark in field.marks]) - 0.5))
    features, abnormal = [], list[bool]()
    for field in tqdm(unseen, desc="CRIC fields", mininterval=2):
        if 0 < crops <= 3 * len(abnormal):
            break
        assert field.microns_per_pixel
        points = [(mark.x, mark.y) for mark in field.marks]
        features += [
            cell.features for cell in describe(starter, field.load(), field.microns_per_pixel, points)
        ]
        abnormal += [mark.label in ABNORMAL for mark in field.marks]
    if len(set(abnormal)) < 2:
        raise CommandError(
            "This copy of CRIC lacks the groups that the starter was not fitted on. It needs groups.csv."
        )
    return Exam(np.stack(features), abnormal)


def _curve(
    answers: dict[int, str], stops: list[int], new_lab: Exam, home: Exam, shuffle: np.random.Generator | None
) -> list[dict[str, Any]]:
    """Review, refit and promote in rounds. It is all undone at the end, so the next order starts afresh."""
    images = Image.objects.filter(pk__in=answers)
    steps = [{"reviews": 0, "auc": new_lab.auc(), "cric_auc": home.auc(), "outcome": "the starter"}]
    with transaction.atomic():
        for before, stop in zip([0, *stops], tqdm(stops, desc="Rounds of review"), strict=False):
            for cell in _next_cells(images, stop - before, shuffle):
                label = answers[cell.image_id]
                reviewing.review(cells={cell.pk: None}, label=label, reader=CONSOLE_READER, action=uuid4())
            outcome = _refit_and_promote()
            steps.append({"reviews": stop, "auc": new_lab.auc(), "cric_auc": home.auc(), "outcome": outcome})
        transaction.set_rollback(True)
    return steps


def _next_cells(images: Any, count: int, shuffle: np.random.Generator | None) -> list[Cell]:
    if shuffle is None:
        cells = teaching_queue(images, limit=count)
    else:
        waiting = list(Cell.objects.filter(image__in=images, state=Cell.State.UNREVIEWED).order_by("id"))
        cells = [waiting[index] for index in shuffle.permutation(len(waiting))[:count]]
    if len(cells) < count:
        raise CommandError("The lab ran out of cells to review.")
    return cells


def _refit_and_promote() -> str:
    """A candidate that the gate stops stays out, as it would in a lab."""
    run = start_training(CONSOLE, TrainingRun.Kind.REFIT, in_worker=False)
    execute_run(run.pk)
    run.refresh_from_db()
    if run.status != TrainingRun.Status.DONE:
        return run.reason
    try:
        promote(CONSOLE, run, REASON)
    except Refused as refusal:
        return str(refusal)
    return "promoted"
