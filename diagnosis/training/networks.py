"""Trains the four networks from public sets, one after another."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import nn

from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.networks.runtime import SCALE_ESTIMATOR
from diagnosis.progress import Progress, tracked
from diagnosis.training.architectures import ARCHITECTURES
from diagnosis.training.backbones import ClassificationTask
from diagnosis.training.detector import DetectionTask
from diagnosis.training.hard_negatives import with_hard_negatives
from diagnosis.training.loop import TrainingTask, train_network
from diagnosis.training.scale_estimator import ScaleTask
from diagnosis.training.scenes import Scene
from diagnosis.training.segmenter import SegmentationTask

MINING_EFFORT = 1.5  # at most: a detector that knows its fields by heart is tempted by nothing in them
SEGMENTER_EFFORT = 3.0  # at most: it has only Herlev's masks to learn from


@dataclass(frozen=True)
class Trainer:
    scenes: Sequence[Scene]
    effort: float
    checkpoints: Path
    progress: Progress

    def networks(self) -> nn.ModuleDict:
        return nn.ModuleDict(
            {
                "segmenter": self.segmenter(),
                SCALE_ESTIMATOR: self.scale_estimator(),
                "detector": self.detector(),
                "backbones": self.backbones(),
            }
        )

    def segmenter(self) -> nn.Module:
        real = [scene for scene in self._without_test_folds() if not scene.is_painted]
        return self._up_to(SEGMENTER_EFFORT)._train("segmenter", SegmentationTask(real), real)

    def scale_estimator(self) -> nn.Module:
        seen = self._without_test_folds()
        return self._train(SCALE_ESTIMATOR, ScaleTask(seen), seen)

    def detector(self) -> nn.Module:
        return self._train("detector", DetectionTask(self.scenes), self.scenes)

    def backbones(self) -> nn.Module:
        miner = self._up_to(MINING_EFFORT).detector()
        scenes = tracked(self.scenes, "Collecting leukocytes and debris", self.progress)
        mined = [with_hard_negatives(scene, miner) for scene in scenes]
        return self._train("backbones", ClassificationTask(mined), self.scenes)

    def _up_to(self, effort: float) -> "Trainer":
        return replace(self, effort=min(self.effort, effort))

    def _without_test_folds(self) -> list[Scene]:
        """So that the starter, and the models that are scored on those folds, can share a network."""
        return [scene for scene in self.scenes if not (scene.is_field and scene.specimen.fold in TEST_FOLDS)]

    def _train(self, name: str, task: TrainingTask, seen: Sequence[Scene]) -> nn.Module:
        # Named after what it learns from, so that a run never resumes from other data.
        specimens = [(scene.specimen.name, scene.specimen.marks) for scene in seen]
        key = hashlib.sha256(repr((specimens, task.steps * self.effort)).encode()).hexdigest()[:12]
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        checkpoint = self.checkpoints / f"{name}-{key}.pt"
        torch.manual_seed(0)
        network = ARCHITECTURES[name](pretrained=not checkpoint.exists())
        train_network(network, task, effort=self.effort, progress=self.progress, checkpoint=checkpoint)
        return network
