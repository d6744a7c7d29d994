"""The full run: tunes the detector and the classifying networks to a lab, then refits."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from diagnosis.cells import features
from diagnosis.datasets import Specimen
from diagnosis.labels import NOT_A_CELL
from diagnosis.model.examples import Examples
from diagnosis.model.folder import Model
from diagnosis.model.refit import MIN_CELLS, TooLittleData, refit
from diagnosis.networks.runtime import Networks
from diagnosis.progress import Progress, between, tracked
from diagnosis.results import Array
from diagnosis.training.backbones import ClassificationTask, random_windows
from diagnosis.training.detector import DetectionTask
from diagnosis.training.export import load_networks, save_networks
from diagnosis.training.extraction import extract
from diagnosis.training.loop import device, train_network
from diagnosis.training.scenes import Scene

SHARE_OF_FIRST_TRAINING = 0.25
ANCHORS = 1500
STIFFNESS = 1.0


def retrain(
    model: Model,
    specimens: Sequence[Specimen],
    folder: Path,
    *,
    public: Sequence[Specimen] = (),
    effort: float = 1.0,
    progress: Progress,
) -> Model:
    """The live model is the teacher: it answers for unmarked places, and holds the features in place."""
    cells = sum(mark.label != NOT_A_CELL for specimen in specimens for mark in specimen.marks)
    if cells < MIN_CELLS:
        raise TooLittleData(f"Training needs at least {MIN_CELLS} reviewed cells, and has {cells}.")
    calibration = set(model.card.get("calibration_groups", ()))
    chosen = [each for each in specimens if each.marks and each.microns_per_pixel]
    everything = [*chosen, *(each for each in public if each.group not in calibration)]
    scenes = [Scene.of(each) for each in tracked(everything, "Reading images", between(progress, 0, 0.05))]
    local = scenes[: len(chosen)]

    networks = load_networks(model.folder)
    teachers = copy.deepcopy(networks).to(device())
    tune = partial(train_network, effort=effort * SHARE_OF_FIRST_TRAINING, fine_tune=True)
    tune(
        networks["detector"],
        DetectionTask(scenes, teachers["detector"]),
        progress=between(progress, 0.05, 0.4),
    )
    tune(
        networks["backbones"],
        ClassificationTask(scenes, teachers["backbones"]),
        progress=between(progress, 0.4, 0.8),
    )
    save_networks(networks, folder, scenes)

    tuned = replace(model, folder=folder)
    examples, _ = extract(tuned.networks, model.projection, local, progress=between(progress, 0.8, 0.9))
    progress("Carrying over what the starter knew", 0.9)
    memory = _carried_over(model, tuned.networks, scenes, max(32, round(ANCHORS * min(effort, 1))))
    progress("Fitting PCA and the SVMs", 0.97)
    labels, groups = examples.labels.tolist(), examples.groups.tolist()
    return refit(replace(tuned, memory=memory), examples.features, labels, groups).save(folder)


def _carried_over(model: Model, tuned: Networks, scenes: Sequence[Scene], count: int) -> Examples:
    """The stored features as the tuned networks would give them, by a ridge fit of how they moved."""
    windows = random_windows(scenes, count)
    before, after = (
        features.network_columns(model.projection, *features.run_backbones(networks, windows))
        for networks in (model.networks, tuned)
    )
    stored = model.memory.features.astype(np.float32)
    moved = stored[:, : before.shape[1]]
    mean, deviation = moved.mean(axis=0), moved.std(axis=0) + 1e-6

    def standard(rows: Array) -> Array:
        return (rows - mean) / deviation

    inputs = standard(before)
    ridge = inputs.T @ inputs + STIFFNESS * ANCHORS * np.eye(inputs.shape[1])
    moved += standard(moved) @ np.linalg.solve(ridge, inputs.T @ (after - before))
    return replace(model.memory, features=stored.astype(np.float16))
