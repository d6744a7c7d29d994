"""Builds a whole model from public sets."""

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
from diagnosis.model.fitting import ODDS_WEIGHTS, Settings, fit_classifier
from diagnosis.model.folder import Model
from diagnosis.model.refit import sample
from diagnosis.networks.runtime import Networks
from diagnosis.progress import Progress, tracked
from diagnosis.results import Measurements
from diagnosis.training.export import save_networks
from diagnosis.training.extraction import extract, fit_projection
from diagnosis.training.mining import with_nuclei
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
MOST_REMEMBERED = 10_000  # Examples that a model keeps for refits, beside those for calibration.
# A freer SVM learns each set's stain in place of the lesion, and is too sure of itself in another lab.
SETTINGS = Settings(
    components=35,
    cost=0.0003,
    curvature=0.03,
    block_weights={"logits": 0.8, "pooled": 0.5, "texture": 0.1, "shape": 0.5, "colour": 0.1},
    odds_weights=ODDS_WEIGHTS,
    of_grades=(1.0, 0.5),
    softening=0.7,
)


def train_model(
    specimens: Sequence[Specimen],
    folder: Path,
    *,
    checkpoints: Path,
    effort: float,
    progress: Progress,
    left_out: str = "",
) -> Model:
    """`left_out` names a source to do without. Nuclei cannot be found without CRIC, nor outlined without
    Herlev, so those two are withheld only from what classifies and decides."""
    if not any(each.source == left_out and (each.complete or each.load_mask) for each in specimens):
        specimens = [each for each in specimens if each.source != left_out]
    scenes = [Scene.of(each) for each in tracked(specimens, "Reading images", progress)]
    seen = [scene for scene in scenes if scene.specimen.fold != CALIBRATION_FOLD]
    save_networks(Trainer(seen, effort, checkpoints, progress, left_out).networks(), folder, seen)

    networks, scenes = Networks(folder), [scene for scene in scenes if scene.specimen.source != left_out]
    scenes = [with_nuclei(scene, networks.detect) for scene in tracked(scenes, "Placing nuclei", progress)]
    seen = [scene for scene in scenes if scene.specimen.fold != CALIBRATION_FOLD]
    unseen = [scene for scene in scenes if scene.specimen.fold == CALIBRATION_FOLD]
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
    # Where every cell is marked, if there are such fields: the others' were picked to fill classes.
    fair = [scene for scene in seen if scene.specimen.complete] or seen
    is_fair = np.isin(plain.groups, [scene.specimen.group for scene in fair])
    normal = [measurements[index] for index in np.flatnonzero(is_fair & (plain.labels == NORMAL))]
    examples = sample(plain + restained, MOST_REMEMBERED) + held_out
    model = assemble(folder, projection, examples, fields, SETTINGS)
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
    model = replace(model, rule=replace(choose_rule(model, fields), first_stage=0.0))
    found = np.vstack([field.features[field.keep_probability >= model.thresholds.cell] for field in fields])
    rule = model.rule_screening_for(found)
    return replace(model, rule=rule, safe_rule=rule)


def _ranges(normal: list[Measurements]) -> dict[str, tuple[float, float]]:
    """Where nine normal cells in ten lie."""
    rows = [asdict(each) for each in normal]
    ends = {name: np.percentile([row[name] for row in rows], [5, 95]).round(3).tolist() for name in rows[0]}
    return {name: (low, high) for name, (low, high) in ends.items()}
