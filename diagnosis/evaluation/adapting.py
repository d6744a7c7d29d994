"""How well a model ranks a set's other fields, once it has learnt from the results of some."""

from collections.abc import Sequence

import numpy as np

from diagnosis.cases.known import ImageCells, KnownCase, decide
from diagnosis.cases.learning import learn_from_results
from diagnosis.evaluation.figures import Outcome
from diagnosis.evaluation.metrics import auc
from diagnosis.labels import NORMAL, UNGRADED
from diagnosis.model.folder import Model
from diagnosis.progress import Progress, tracked

RESULTS, SPLITS = 100, 6


def auc_after_results(model: Model, outcomes: Sequence[Outcome], progress: Progress) -> float | None:
    """Each field is a case. This is the mean over random splits, or None if too few fields would be left."""
    cases = [
        KnownCase(
            each.specimen.name,
            each.specimen.group,
            NORMAL if set(each.marks) == {NORMAL} else UNGRADED,
            [ImageCells.of(each.assessment.cells, each.assessment.bag)],
        )
        for each in outcomes
        if each.assessment.bag
    ]
    if len({case.patient for case in cases}) < max(len(cases), 1.3 * RESULTS):
        return None
    aucs = []
    for seed in tracked(range(SPLITS), "Learning from results", progress):
        dealt = [cases[index] for index in np.random.default_rng(seed).permutation(len(cases))]
        taught, rest = learn_from_results(model, dealt[:RESULTS]), dealt[RESULTS:]
        scores = [decide(taught, case)[0].abnormal for case in rest]
        aucs.append(auc([case.is_abnormal for case in rest], scores))
    return round(float(np.mean(aucs)), 3)
