"""Trains one of the methods on a lab's cells, into a model folder that a worker can serve."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from diagnosis import methods
from diagnosis.cells import features
from diagnosis.datasets import Specimen
from diagnosis.imaging.preparation import OUTLINE_WINDOW, cut_windows, to_working
from diagnosis.labels import ABNORMAL, BETHESDA, NORMAL
from diagnosis.methods.extractors import stand_ins
from diagnosis.methods.folds import assign_folds
from diagnosis.methods.parts import Cell, Estimator
from diagnosis.methods.scorer import ENOUGH_CELLS, ENOUGH_PATIENTS, Scorer, is_enough
from diagnosis.methods.serving import StoredMethod, outlined_cells
from diagnosis.methods.storing import save_part
from diagnosis.model import novelty
from diagnosis.model.examples import Examples
from diagnosis.model.folder import EXTRACTOR, REMEMBERED, SCORER, Model
from diagnosis.model.refit import TooLittleData, refit, sample, usable
from diagnosis.progress import Progress, between
from diagnosis.results import Array

MOST_LOCAL, MOST_PUBLIC = 3000, 1500
FOLDS = 3
TOO_FEW_PATIENTS = "{} needs normal and abnormal cells of more patients, to calibrate on unseen ones."


def train_method(
    model: Model,
    name: str,
    specimens: Sequence[Specimen],
    folder: Path,
    *,
    public: Sequence[Specimen] = (),
    effort: float = 1.0,
    progress: Progress,
) -> Model:
    """The model's networks go on finding and outlining cells. The method gives features and scores."""
    model, method = model.without_method(), methods.build(name, effort=effort)
    public = [each for each in public if each.group not in model.card.get("calibration_groups", ())]
    everything = [*specimens, *public]
    places = [(index, mark) for index, each in enumerate(everything) for mark in range(len(each.marks))]
    marked = Examples(
        features=np.array(places, int).reshape(-1, 2),
        labels=np.array([everything[index].marks[mark].label for index, mark in places], str),
        groups=np.array([everything[index].group for index, _ in places], str),
        held_out=np.zeros(len(places), bool),
    )
    is_local = marked.features[:, 0] < len(specimens)
    lab = marked[is_local]
    local = sample(usable(lab.features, lab.labels.tolist(), lab.groups.tolist())[0], MOST_LOCAL)
    chosen = local + sample(marked[~is_local], MOST_PUBLIC)
    _require_both_kinds(name, chosen)
    tuned = ~_for_calibration(name, chosen) if method.extractor.tuned else np.zeros(len(chosen), bool)

    cells, shared = _describe_marks(model, everything, chosen.features, between(progress, 0, 0.2))
    taught = np.flatnonzero(tuned if tuned.any() else ~tuned)
    method.extractor.fit(
        [cells[index] for index in taught], chosen.labels[taught], between(progress, 0.2, 0.6)
    )
    own = method.extractor.transform(cells, between(progress, 0.6, 0.8))
    examples = replace(chosen, features=np.hstack([shared, own]).astype(np.float16))
    if not np.isfinite(examples.features).all():
        raise ArithmeticError("Training diverged: some features are not finite in half precision.")

    folder.mkdir(parents=True, exist_ok=True)
    save_part(method.extractor, folder / EXTRACTOR)
    np.savez(folder / REMEMBERED, **asdict(examples[len(local) :]), tuned_on=np.unique(chosen.groups[tuned]))
    served = StoredMethod(name, folder)
    return _fit(model, served, method.estimator, examples[: len(local)], between(progress, 0.8, 1))


def refit_method(
    model: Model, rows: Array, labels: Sequence[str], groups: Sequence[str], folder: Path, progress: Progress
) -> Model:
    """The quick way: the same extractor, and a new estimator on the features that it gave before."""
    assert isinstance(model.served, StoredMethod)
    local = sample(usable(rows, labels, groups)[0], MOST_LOCAL)
    folder.mkdir(parents=True, exist_ok=True)
    for name in (EXTRACTOR, REMEMBERED):
        shutil.copyfile(model.served.folder / name, folder / name)
    estimator = model.served.scorer.estimator
    return _fit(model.without_method(), StoredMethod(model.method, folder), estimator, local, progress)


def _fit(
    model: Model, served: StoredMethod, estimator: Estimator, local: Examples, progress: Progress
) -> Model:
    public, tuned_on = served.remembered()
    _require_both_kinds(served.name, local + public)
    progress("Refitting the default classifier", 0)
    shared = local.features[:, : features.COUNT]
    default = refit(model, shared, local.labels.tolist(), local.groups.tolist())

    examples = local[np.isin(local.labels, (*default.classes, *ABNORMAL))] + public
    examples = replace(examples, held_out=~np.isin(examples.groups, tuned_on))
    tried = examples[examples.held_out]
    if not _has_both_kinds(tried.labels):
        raise TooLittleData(TOO_FEW_PATIENTS.format(served.name))
    folds = assign_folds(tried.labels, tried.groups, min(FOLDS, len(set(tried.groups))), seed=0)
    # In calibration the lab's cells together weigh at least as much as the public ones.
    weights = np.where(np.isin(examples.groups, local.groups), max(1, len(public) / len(local)), 1.0)
    own = replace(examples, features=examples.features[:, features.COUNT :].astype(np.float32))
    scorer = Scorer(estimator, default.classes[len(BETHESDA) :])
    save_part(scorer.fit(own, folds, weights, default.thresholds.flag, progress), served.folder / SCORER)

    # Novelty is measured against the cells that the method learnt from, and not the starter's.
    training_points = default.classifier.basis(examples.features[:, : features.COUNT])
    sides = assign_folds(examples.labels, examples.groups, FOLDS, seed=0)
    limits = [
        novelty.limit(training_points[sides == side], training_points[sides != side])
        for side in np.unique(sides)
        if np.count_nonzero(sides != side) >= novelty.NEIGHBOURS
    ]
    card = {
        "name": served.name,
        "cells": dict(Counter(examples.labels.tolist())),
        "unlearnt": scorer.unlearnt_,
        "stand_ins": stand_ins(served.extractor),
    }
    return replace(
        default,
        served=served,
        training_points=training_points,
        thresholds=replace(default.thresholds, novelty=max(float(np.median(limits)), 1e-6)),
        card=default.card | {"method": card},
    ).save(served.folder)


def _require_both_kinds(name: str, examples: Examples) -> None:
    for kind, labels in (("normal", (NORMAL,)), ("abnormal", ABNORMAL)):
        if not is_enough(examples, labels):
            groups = examples.groups[np.isin(examples.labels, labels)]
            raise TooLittleData(
                f"{name} needs {ENOUGH_CELLS} {kind} training cells from {ENOUGH_PATIENTS} patients or more, "
                f"and has {len(groups)} from {len(set(groups))}."
            )


def _has_both_kinds(labels: Array) -> bool:
    return NORMAL in labels and bool(np.isin(labels, ABNORMAL).any())


def _for_calibration(name: str, examples: Examples) -> Array:
    """Whole patients that a tuned extractor must not see: its features of the others are too good."""
    folds = assign_folds(examples.labels, examples.groups, FOLDS, seed=0)
    for held_out in sorted((folds == fold for fold in np.unique(folds)), key=np.count_nonzero):
        if _has_both_kinds(examples.labels[held_out]) and _has_both_kinds(examples.labels[~held_out]):
            return held_out
    raise TooLittleData(TOO_FEW_PATIENTS.format(name))


def _describe_marks(
    model: Model, specimens: Sequence[Specimen], places: Array, progress: Progress
) -> tuple[list[Cell], Array]:
    """The marked cells just as a worker would see them, and their shared features."""
    cells: list[Cell] = []
    rows = []
    for index, same in groupby(places.tolist(), lambda place: place[0]):
        progress("Outlining the cells", len(cells) / len(places))
        specimen = specimens[index]
        assert specimen.microns_per_pixel
        pixels = specimen.load()
        working = to_working(pixels, specimen.microns_per_pixel)
        points = np.array([(specimen.marks[mark].x, specimen.marks[mark].y) for _, mark in same])
        points = (points + 0.5) * working.shape[1::-1] / pixels.shape[1::-1] - 0.5
        windows = cut_windows(working, points, OUTLINE_WINDOW)
        answers = features.run_backbones(model.networks, windows)
        described, segmentations = features.fuse(model.networks, model.projection, windows, *answers)
        cells += outlined_cells(windows, segmentations)
        rows.append(described)
    return cells, np.vstack(rows)
