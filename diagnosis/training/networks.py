"""Trains the four networks from public sets, one after another."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.progress import Progress
from diagnosis.training.architectures import ARCHITECTURES
from diagnosis.training.backbones import GradeLesson
from diagnosis.training.decoys import with_decoys
from diagnosis.training.detector import NucleusLesson
from diagnosis.training.loop import Lesson, teach
from diagnosis.training.scenes import Scene
from diagnosis.training.segmenter import OutlineLesson
from diagnosis.training.small_cells import SOURCE as COMPOSED
from diagnosis.training.surveyor import SurveyLesson

FIRST_ROUND = 0.55  # of the second's steps


def train_networks(
    scenes: Sequence[Scene], *, effort: float, checkpoints: Path, progress: Progress
) -> nn.ModuleDict:
    """The first round does without CRIC's test folds, so the starter and the models that are scored on
    those folds share it. The second tunes the later layers of the detector and backbones on everything."""
    checkpoints.mkdir(parents=True, exist_ok=True)
    networks = nn.ModuleDict()

    def train(name: str, lesson: Lesson, seen: Sequence[Scene], share: float = 1) -> None:
        # Named after what it learns from, so that a run never resumes from other data.
        specimens = [(scene.specimen.name, scene.specimen.marks) for scene in seen]
        key = hashlib.sha256(repr((specimens, lesson.steps * effort * share)).encode()).hexdigest()[:12]
        checkpoint = checkpoints / f"{name}-{key}.pt"
        if name in networks:
            networks[name].freeze_early_layers()  # type: ignore[operator]
        else:
            torch.manual_seed(0)
            networks[name] = ARCHITECTURES[name](pretrained=not checkpoint.exists())
        teach(networks[name], lesson, effort=effort * share, progress=progress, checkpoint=checkpoint)

    first = [scene for scene in scenes if not (scene.is_field and scene.specimen.fold in TEST_FOLDS)]
    outlined = [scene for scene in first if scene.specimen.source != COMPOSED]
    train("segmenter", OutlineLesson(outlined), outlined)
    train("surveyor", SurveyLesson(first), first)
    for seen, share in ((first, FIRST_ROUND), (scenes, 1)):
        train("detector", NucleusLesson(seen), seen, share)
        tempted = []
        for index, scene in enumerate(seen):
            progress("Collecting leukocytes and debris", index / len(seen))
            tempted.append(with_decoys(scene, networks["detector"]))
        train("backbones", GradeLesson(tempted), seen, share)
    return networks
