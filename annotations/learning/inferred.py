"""Marks for tuning the networks, inferred from cases' results. They are never stored, shown or exported."""

from collections.abc import Iterator, Sequence

import numpy as np

from annotations.learning.cases import cells_of
from annotations.models import Image, SnapshotCase
from diagnosis.datasets import Mark, Specimen
from diagnosis.decision.bags import chance_of_lesion
from diagnosis.labels import ABNORMAL_RESULTS, NORMAL, UNGRADED
from diagnosis.model.folder import Model

PATIENTS_EVERY = 3  # The others stay unseen by the networks, so that they can set the thresholds.
MOST_IMAGES, IMAGES_A_CASE = 300, 10
LESION_CELLS, NORMAL_CELLS = 3, 10


def inferred_specimens(cases: Sequence[SnapshotCase], model: Model) -> list[Specimen]:
    usable = [case for case in cases if case.result in (NORMAL, *ABNORMAL_RESULTS)]
    patients = list(dict.fromkeys(case.subject for case in sorted(usable, key=lambda case: case.result)))
    chosen = [case for case in usable if case.subject in patients[::PATIENTS_EVERY]]
    each = min(max(MOST_IMAGES // max(len(chosen), 1), 1), IMAGES_A_CASE)
    return [specimen for case in chosen for specimen in _specimens(case, model, each)]


def _specimens(case: SnapshotCase, model: Model, most: int) -> Iterator[Specimen]:
    pictures = Image.objects.filter(pk__in=case.image_ids).exclude(kind=Image.Kind.SLIDE)
    label, count = (NORMAL, NORMAL_CELLS) if case.result == NORMAL else (UNGRADED, LESION_CELLS)
    for image in pictures.select_related("analysis__model")[:most]:
        if cells := cells_of(image, model):
            chances = chance_of_lesion(model.scores(cells.features)[1], cells.cell_probability, model.rule)
            marks = [Mark(x, y, label) for x, y in cells.points[np.argsort(-chances)[:count]].tolist()]
            yield Specimen(
                image.sha256,
                str(case.subject),
                "lab",
                image.pixels,
                image.microns_per_pixel,
                marks,
                "field",
                False,
            )
