"""The quick way to learn a lab: a new PCA, SVM and calibration on stored features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diagnosis.labels import BETHESDA, HIGH_GRADE, NOT_A_CELL, UNGRADED
from diagnosis.model import novelty
from diagnosis.model.classifier import GRADES, Classifier, margins
from diagnosis.model.examples import Examples
from diagnosis.model.fitting import (
    ODDS_WEIGHTS,
    Settings,
    binary_problems,
    calibrate,
    fit_basis,
    fit_form,
    fit_forms,
)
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
    odds_weights=ODDS_WEIGHTS,  # Else a few dozen cells would undo what the networks know.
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
    # Debris is learnt as a lab's own labels are, and its SVM comes last.
    asked = [*own_labels, NOT_A_CELL] if NOT_A_CELL in local.labels else own_labels

    basis = fit_basis(seen.features, weights, SETTINGS)
    points = basis(seen.features)
    forms = fit_forms(points, seen.labels, weights, asked, SETTINGS)

    held_out = model.memory[model.memory.held_out]
    folds = _fold_forms(forms, points, seen, weights, is_local, asked)
    local_margins = np.zeros((len(local), len(forms)))
    for patients, unseen_forms in folds:
        rows = np.isin(local.groups, patients)
        local_margins[rows] = margins(unseen_forms, points[is_local][rows])
    unseen_margins = np.vstack([margins(forms, basis(held_out.features)), local_margins])
    # The lab's out-of-fold margins exist only for the yes-or-no questions, so grades do without them.
    ungraded = np.where(np.isin(local.labels, GRADES), UNGRADED, local.labels)
    unseen_labels = np.concatenate([held_out.labels, ungraded])
    unseen_weights = np.ones(len(unseen_labels))
    unseen_weights[len(held_out) :] = np.clip(len(held_out) / len(local), 1, 10)
    slopes, intercepts = calibrate(unseen_margins, unseen_labels, unseen_weights, asked)

    def classifier(forms: Array) -> Classifier:
        if NOT_A_CELL not in asked:
            return Classifier(basis, forms, slopes, intercepts)
        debris = forms[-1] * slopes[-1]
        debris[-1, -1] += intercepts[-1]
        return Classifier(basis, forms[:-1], slopes[:-1], intercepts[:-1], debris)

    training_points = basis((remembered + local).features)
    model = model.without_results()
    card = {key: value for key, value in model.card.items() if key != "scores"}
    knows_high_grade = np.isin(local.labels, HIGH_GRADE).sum() >= MIN_CELLS_PER_LABEL
    model = replace(
        model,
        classes=(*BETHESDA, *own_labels),
        classifier=classifier(forms),
        earlier=None if knows_high_grade else model.earlier or model.classifier,
        out_of_fold={
            patient: each for patients, f in folds for each in [classifier(f)] for patient in patients
        },
        thresholds=replace(
            model.thresholds, novelty=novelty.limit(basis(held_out.features), training_points)
        ),
        training_points=training_points,
        card=card | {"lab_cells": dict(Counter(local.labels.tolist()))},
    )
    rule = model.rule_screening_for(local.features)
    return replace(model, rule=rule, safe_rule=rule)


def usable(features: Array, labels: Sequence[str], groups: Sequence[str]) -> tuple[Examples, list[str]]:
    counts = Counter(labels)
    known = {*BETHESDA, UNGRADED}
    enough = {label for label in counts.keys() - known if counts[label] >= MIN_CELLS_PER_LABEL}
    own = sorted(enough - {NOT_A_CELL})
    kept = np.array([label in known or label in enough for label in labels], bool)
    if kept.sum() < MIN_CELLS:
        raise TooLittleData(f"Training needs at least {MIN_CELLS} reviewed cells, and has {kept.sum()}.")
    columns = (np.asarray(features), np.array(labels), np.array(groups), np.zeros(len(labels), bool))
    return sample(Examples(*columns)[kept], MOST_LOCAL), own


def sample(examples: Examples, most: int) -> Examples:
    """Thins the common labels first, so that rare ones stay whole."""
    _, kinds, counts = np.unique(examples.labels, return_inverse=True, return_counts=True)
    priority = np.random.default_rng(0).random(len(examples)) * np.sqrt(counts[kinds])
    return examples[np.sort(np.argsort(priority)[:most])]


def _fold_forms(
    forms: Array, points: Array, seen: Examples, weights: Array, is_local: Array, own: Sequence[str]
) -> list[tuple[list[str], Array]]:
    """The lab's patients in folds, each with forms whose yes-or-no SVMs saw nothing of them."""
    from sklearn.model_selection import GroupKFold  # The site starts without scikit-learn.

    groups = seen.groups[is_local]
    count = min(CALIBRATION_FOLDS, len(set(groups)))
    tests = (
        [test for _, test in GroupKFold(count).split(groups, groups=groups)] if count > 1 else [slice(None)]
    )
    problems, folds = binary_problems(seen.labels, own), []
    for test in tests:
        patients, unseen = np.unique(groups[test]), forms.copy()
        for index in (0, *range(1 + len(GRADES), len(problems))):
            rows, positive = problems[index]
            rows = rows & ~(is_local & np.isin(seen.groups, patients))
            unseen[index] = fit_form(points[rows], positive[rows], weights[rows], SETTINGS)
        folds.append((patients.tolist(), unseen))
    return folds
