"""Builds a whole model from public sets."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from diagnosis.cells.features import Projection
from diagnosis.datasets import Specimen
from diagnosis.datasets.specimen import FOLDS
from diagnosis.labels import BETHESDA, NORMAL
from diagnosis.model.examples import Examples
from diagnosis.model.fitting import Settings, fit_classifier
from diagnosis.model.folder import Model
from diagnosis.networks.runtime import Networks
from diagnosis.progress import Progress, tracked
from diagnosis.results import Measurements
from diagnosis.training.composing import compose_clumps
from diagnosis.training.export import save_networks
from diagnosis.training.extraction import extract, fit_projection
from diagnosis.training.networks import Trainer
from diagnosis.training.scenes import Scene
from diagnosis.training.thresholds import (
    STARTING_RULE,
    UNSET,
    CalibrationField,
    calibration_field,
    choose_rule,
    choose_thresholds,
)

CALIBRATION_FOLD = FOLDS - 1
CLUMPS = 2000  # that the networks learn from
REMEMBERED_CLUMPS = 300  # and the SVMs, which must not take painted cells for the usual ones


def train_model(
    specimens: Sequence[Specimen], folder: Path, *, checkpoints: Path, effort: float, progress: Progress
) -> Model:
    scenes = [Scene.of(each) for each in tracked(specimens, "Reading images", progress)]
    seen = [scene for scene in scenes if scene.specimen.fold != CALIBRATION_FOLD]
    progress("Painting cells", 0)
    painted = compose_clumps(seen, range(math.ceil(CLUMPS * min(effort, 1))))
    unseen = [scene for scene in scenes if scene.specimen.fold == CALIBRATION_FOLD]
    trained = Trainer(seen + painted, effort, checkpoints, progress).networks()
    seen += painted[:REMEMBERED_CLUMPS]
    save_networks(trained, folder, seen)

    networks = Networks(folder)
    projection = fit_projection(networks, seen)
    plain, measurements = extract(networks, projection, seen, progress=progress)
    restained, _ = extract(networks, projection, seen, progress=progress, restained=True)
    held_out, _ = extract(networks, projection, unseen, progress=progress, held_out=True)
    searched = tracked(unseen, "Finding cells for calibration", progress)
    fields = [calibration_field(networks, projection, scene) for scene in searched if scene.is_field]

    progress("Fitting PCA and the SVMs", 0)
    card: dict[str, Any] = {
        "trained_on": {
            source: dict(
                Counter(label for scene in seen if scene.specimen.source == source for label in scene.labels)
            )
            for source in sorted({scene.specimen.source for scene in seen})
        },
        "calibration_groups": sorted({scene.specimen.group for scene in unseen}),
        "effort": effort,
    }
    # From fields only: Herlev's normal cells were picked to fill classes, and are no fair sample.
    in_fields = np.isin(plain.groups, [scene.specimen.group for scene in seen if scene.is_field])
    normal = [measurements[index] for index in np.flatnonzero(in_fields & (plain.labels == NORMAL))]
    model = assemble(folder, projection, plain + restained + held_out, fields, Settings())
    auc = roc_auc_score(held_out.labels != NORMAL, model.predict(held_out.features).abnormal)
    card["scores"] = {"calibration_cells": len(held_out), "calibration_auc": round(float(auc), 3)}
    return replace(model, normal_ranges=_ranges(normal), card=card).save(folder)


def assemble(
    folder: Path,
    projection: Projection,
    examples: Examples,
    fields: Sequence[CalibrationField],
    settings: Settings,
) -> Model:
    classifier = fit_classifier(examples, settings)
    training_points = classifier.basis(examples[~examples.held_out].features)
    model = Model(
        folder,
        BETHESDA,
        projection,
        classifier,
        UNSET,
        STARTING_RULE,
        STARTING_RULE,
        {},
        {},
        examples,
        training_points,
    )
    model = replace(model, thresholds=choose_thresholds(model, fields))
    rule = choose_rule(model, fields)
    return replace(model, rule=rule, safe_rule=rule)


def _ranges(normal: list[Measurements]) -> dict[str, tuple[float, float]]:
    """Where nine normal cells in ten lie."""
    rows = [asdict(each) for each in normal]
    ends = {name: np.percentile([row[name] for row in rows], [5, 95]).round(3).tolist() for name in rows[0]}
    return {name: (low, high) for name, (low, high) in ends.items()}
