"""Trains the four networks from public sets, one after another."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.training.architectures import ARCHITECTURES
from diagnosis.training.backbones import GradeLesson
from diagnosis.training.decoys import with_decoys
from diagnosis.training.detector import NucleusLesson
from diagnosis.training.loop import Lesson, Progress, teach
from diagnosis.training.scenes import Scene
from diagnosis.training.segmenter import OutlineLesson
from diagnosis.training.surveyor import SurveyLesson


def train_networks(
    scenes: Sequence[Scene], *, effort: float, checkpoints: Path, progress: Progress
) -> nn.ModuleDict:
    checkpoints.mkdir(parents=True, exist_ok=True)
    networks = nn.ModuleDict()

    def train(name: str, lesson: Lesson, seen: Sequence[Scene]) -> None:
        # Named after what it learns from, so that a run never resumes from other data.
        specimens = [(scene.specimen.name, scene.specimen.marks) for scene in seen]
        key = hashlib.sha256(repr((specimens, lesson.steps * effort)).encode()).hexdigest()[:12]
        checkpoint = checkpoints / f"{name}-{key}.pt"
        torch.manual_seed(0)
        networks[name] = ARCHITECTURES[name](pretrained=not checkpoint.exists())
        teach(networks[name], lesson, effort=effort, progress=progress, checkpoint=checkpoint)

    # These two learn no grades and do without the test folds, so the starter and the models that
    # are scored on those folds can share them.
    shared = [scene for scene in scenes if not (scene.is_field and scene.specimen.fold in TEST_FOLDS)]
    train("segmenter", OutlineLesson(shared), shared)
    train("surveyor", SurveyLesson(shared), shared)
    train("detector", NucleusLesson(scenes), scenes)
    tempted = []
    for index, scene in enumerate(scenes):
        progress("Collecting leukocytes and debris", index / len(scenes))
        tempted.append(with_decoys(scene, networks["detector"]))
    train("backbones", GradeLesson(tempted), scenes)
    return networks
