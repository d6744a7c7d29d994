"""The quick way to learn a lab: a new PCA, SVM and calibration on stored features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.model_selection import GroupKFold

from diagnosis.labels import BETHESDA, NOT_A_CELL, UNGRADED
from diagnosis.model import novelty
from diagnosis.model.classifier import GRADES, Classifier, margins
from diagnosis.model.examples import Examples
from diagnosis.model.fitting import Settings, binary_problems, calibrate, fit_basis, fit_form, fit_forms
from diagnosis.model.folder import Model
from diagnosis.results import Array

MIN_CELLS = 20
MIN_CELLS_PER_LABEL = 20
MOST_REMEMBERED, MOST_LOCAL = 3000, 6000  # an SVM's time grows with the square of its examples
# Together the lab's cells weigh this many times the remembered ones, up to a limit for each.
LOCAL_SHARE, HEAVIEST_CELL = 4.0, 60.0
CALIBRATION_FOLDS = 3
# Within one lab, colour and texture can be trusted more than between labs.
SETTINGS = Settings(
    components=96,
    cost=0.1,
    curvature=1.0,
    block_weights={"logits": 0.6, "pooled": 1.0, "texture": 0.9, "shape": 0.7, "colour": 1.8},
)


class TooLittleData(ValueError):
    pass


def refit(model: Model, features: Array, labels: Sequence[str], groups: Sequence[str]) -> Model:
    """Starts from what the starter knew, so give it all the lab's cells each time, not just the new ones."""
    local, own_labels = usable(features, labels, groups)
    remembered = model.memory[~model.memory.held_out]
    seen = sample(remembered, MOST_REMEMBERED) + local
    is_local = np.arange(len(seen)) >= len(seen) - len(local)
    weight = np.clip(LOCAL_SHARE * (len(seen) - len(local)) / len(local), 1, HEAVIEST_CELL)
    weights = np.where(is_local, weight, 1.0)

    basis = fit_basis(seen.features, weights, SETTINGS)
    points = basis(seen.features)
    forms = fit_forms(points, seen.labels, weights, own_labels, SETTINGS)

    held_out = model.memory[model.memory.held_out]
    local_margins = _out_of_fold(points, seen, weights, is_local, own_labels)
    unseen_margins = np.vstack([margins(forms, basis(held_out.features)), local_margins])
    # The lab's out-of-fold margins exist only for the yes-or-no questions, so grades do without them.
    ungraded = np.where(np.isin(local.labels, GRADES), UNGRADED, local.labels)
    unseen_labels = np.concatenate([held_out.labels, ungraded])
    unseen_weights = np.ones(len(unseen_labels))
    unseen_weights[len(held_out) :] = np.clip(len(held_out) / len(local), 1, 10)
    curves = calibrate(unseen_margins, unseen_labels, unseen_weights, own_labels)

    training_points = basis((remembered + local).features)
    card = {key: value for key, value in model.card.items() if key != "scores"}
    return replace(
        model,
        classes=(*BETHESDA, *own_labels),
        classifier=Classifier(basis, forms, *curves),
        thresholds=replace(
            model.thresholds, novelty=novelty.limit(basis(held_out.features), training_points)
        ),
        training_points=training_points,
        card=card | {"lab_cells": dict(Counter(local.labels.tolist()))},
    )


def usable(features: Array, labels: Sequence[str], groups: Sequence[str]) -> tuple[Examples, list[str]]:
    counts = Counter(labels)
    known = {*BETHESDA, UNGRADED}
    own = sorted(
        label for label in counts.keys() - known - {NOT_A_CELL} if counts[label] >= MIN_CELLS_PER_LABEL
    )
    kept = np.array([label in known or label in own for label in labels], bool)
    if kept.sum() < MIN_CELLS:
        raise TooLittleData(f"Training needs at least {MIN_CELLS} reviewed cells, and has {kept.sum()}.")
    columns = (np.asarray(features), np.array(labels), np.array(groups), np.zeros(len(labels), bool))
    return sample(Examples(*columns)[kept], MOST_LOCAL), own


def sample(examples: Examples, most: int) -> Examples:
    """Thins the common labels first, so that rare ones stay whole."""
    _, kinds, counts = np.unique(examples.labels, return_inverse=True, return_counts=True)
    priority = np.random.default_rng(0).random(len(examples)) * np.sqrt(counts[kinds])
    return examples[np.sort(np.argsort(priority)[:most])]


def _out_of_fold(points: Array, seen: Examples, weights: Array, is_local: Array, own: Sequence[str]) -> Array:
    """The margins of the lab's cells, each from SVMs that saw nothing of its patient."""
    local = np.flatnonzero(is_local)
    groups = seen.groups[local]
    folds = min(CALIBRATION_FOLDS, len(set(groups)))
    splits = (
        [test for _, test in GroupKFold(folds).split(local, groups=groups)] if folds > 1 else [slice(None)]
    )
    problems = binary_problems(seen.labels, own)
    result = np.zeros((len(local), len(problems)))
    for test in splits:
        for index in (0, *range(1 + len(GRADES), len(problems))):
            rows, positive = problems[index][0].copy(), problems[index][1]
            rows[local[test]] = False
            form = fit_form(points[rows], positive[rows], weights[rows], SETTINGS)
            result[test, index] = margins(form[None], points[local[test]])[:, 0]
    return result
