"""Trains the networks from public sets, one after another."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.networks.runtime import SCALE_ESTIMATOR, SCREENER
from diagnosis.progress import Progress, tracked
from diagnosis.results import Array, Pixels
from diagnosis.training.architectures import ARCHITECTURES, with_weights
from diagnosis.training.backbones import ClassificationTask
from diagnosis.training.detector import DetectionTask
from diagnosis.training.distillation import DistillationTask, Student
from diagnosis.training.export import half_weights
from diagnosis.training.loop import TrainingTask, as_input, device, train_network
from diagnosis.training.mining import with_debris, with_emphasis, with_nuclei
from diagnosis.training.narrowing import WIDTHS, ImitationTask, narrowed
from diagnosis.training.scale_estimator import LookalikeTask, ScaleTask
from diagnosis.training.scenes import Scene
from diagnosis.training.screener import ScreeningTask
from diagnosis.training.segmenter import SegmentationTask

MINING_EFFORT = 1.5  # at most: a network that knows its fields by heart is tempted by nothing in them
SECOND_EFFORT = 3.0  # at most: the scale estimator would learn its few drawings by heart
SEGMENTER_EFFORT = 3.0  # at most: it has only Herlev's masks to learn from


@dataclass(frozen=True)
class Trainer:
    scenes: Sequence[Scene]
    effort: float
    checkpoints: Path
    progress: Progress
    withheld: str = ""  # A source that the classifying networks do not see.

    def networks(self) -> nn.ModuleDict:
        networks = {
            "segmenter": self.segmenter(),
            SCALE_ESTIMATOR: self.scale_estimator(),
            "detector": self.detector(),
            "backbones": self.backbones(),
        }
        return nn.ModuleDict(networks | {SCREENER: self.screener(networks["backbones"])})

    def segmenter(self) -> nn.Module:
        seen = _without_test_folds([scene for scene in self.scenes if scene.boxes is None])
        task = partial(SegmentationTask, seen)
        wide = self._train("segmenter", seen, task, SEGMENTER_EFFORT)
        return self._narrowed("segmenter", wide, seen, task, SEGMENTER_EFFORT)

    def scale_estimator(self) -> nn.Module:
        def learn(effort: float, checkpoint: Path) -> nn.Module:
            network = self._train(SCALE_ESTIMATOR, seen, lambda: ScaleTask(_without_test_folds(self._placed)))
            task = LookalikeTask(_without_test_folds(self._placed))
            train_network(network, task, effort=effort, progress=self.progress, checkpoint=checkpoint)
            return network

        seen = _without_test_folds(self.scenes)
        return self._once(SCALE_ESTIMATOR, seen, learn, SECOND_EFFORT, is_second=True)

    def detector(self) -> nn.Module:
        return self._narrowed("detector", self._wide_detector, self.scenes, self._detection)

    def backbones(self) -> nn.Module:
        def learn(effort: float, checkpoint: Path) -> nn.Module:
            network = copy.deepcopy(self._first_classifier)
            task = DistillationTask(self._emphasised(), effort, self.progress)
            train_network(
                Student(network), task, effort=effort, progress=self.progress, checkpoint=checkpoint
            )
            return network

        return self._once("backbones", self._for_classifying(self.scenes), learn, is_second=True)

    def screener(self, backbones: nn.Module) -> nn.Module:
        """It does without the test folds, so that what it drops can be counted on them."""

        def task() -> TrainingTask:
            scenes = _without_test_folds(self._mined)
            return ScreeningTask.of(partial(_log_chances, backbones), scenes, self.effort, self.progress)

        return self._train(SCREENER, self._for_classifying(self.scenes), task)

    def _detection(self) -> TrainingTask:
        return DetectionTask(self._placed)

    @cached_property
    def _wide_detector(self) -> nn.Module:
        return self._train("detector", self.scenes, self._detection)

    @cached_property
    def _first_detector(self) -> nn.Module:
        seen = [scene for scene in self.scenes if scene.boxes is None]
        return self._train("detector", seen, partial(DetectionTask, seen), MINING_EFFORT)

    @cached_property
    def _placed(self) -> list[Scene]:
        detect = partial(_run, self._first_detector)
        return [with_nuclei(scene, detect) for scene in tracked(self.scenes, "Placing nuclei", self.progress)]

    @cached_property
    def _mined(self) -> list[Scene]:
        """The first two rounds of mining: what tempts the detector, and what tempts the first one."""
        scenes = self._for_classifying(self._placed)
        for detector in (self._wide_detector, self._first_detector):
            detect = partial(_run, detector)
            scenes = [with_debris(scene, detect) for scene in tracked(scenes, "Mining debris", self.progress)]
        return scenes

    @cached_property
    def _first_classifier(self) -> nn.Module:
        seen = self._for_classifying(self.scenes)
        return self._train("backbones", seen, lambda: ClassificationTask(self._mined), MINING_EFFORT)

    def _emphasised(self) -> list[Scene]:
        """The third round: what fools the first classifier."""

        def classify(windows: Pixels) -> Array:
            return np.exp(_log_chances(self._first_classifier, windows)).mean(axis=1)

        scenes = tracked(self._mined, "Scoring debris", self.progress)
        return [with_emphasis(scene, classify) for scene in scenes]

    def _for_classifying(self, scenes: Sequence[Scene]) -> list[Scene]:
        return [scene for scene in scenes if scene.specimen.source != self.withheld]

    def _train(
        self, name: str, seen: Sequence[Scene], task: Callable[[], TrainingTask], most_effort: float = inf
    ) -> nn.Module:
        def learn(effort: float, checkpoint: Path) -> nn.Module:
            network = ARCHITECTURES[name](pretrained=not checkpoint.exists())
            train_network(network, task(), effort=effort, progress=self.progress, checkpoint=checkpoint)
            return network

        return self._once(name, seen, learn, most_effort)

    def _narrowed(
        self,
        name: str,
        wide: nn.Module,
        seen: Sequence[Scene],
        task: Callable[[], TrainingTask],
        most_effort: float = inf,
    ) -> nn.Module:
        def learn(effort: float, checkpoint: Path) -> nn.Module:
            imitation = ImitationTask.of(wide, task(), effort, self.progress)
            network = narrowed(wide, WIDTHS[name], imitation.sample())
            train_network(network, imitation, effort=effort, progress=self.progress, checkpoint=checkpoint)
            return network

        return self._once(name, seen, learn, most_effort, is_second=True)

    def _once(
        self,
        name: str,
        seen: Sequence[Scene],
        learn: Callable[[float, Path], nn.Module],
        most_effort: float = inf,
        *,
        is_second: bool = False,
    ) -> nn.Module:
        """Its files are named after what it learns from, so that a run never resumes from other data."""
        effort = float(min(self.effort, most_effort))
        specimens = [(scene.specimen.name, scene.specimen.marks) for scene in seen]
        key = hashlib.sha256(repr((specimens, effort, is_second)).encode()).hexdigest()[:12]
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        checkpoint, finished = (self.checkpoints / f"{name}-{key}.{end}" for end in ("pt", "safetensors"))
        if not finished.exists():
            torch.manual_seed(0)
            save_file(half_weights(learn(effort, checkpoint)), checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(finished)
            checkpoint.unlink(missing_ok=True)
        network = with_weights(ARCHITECTURES[name](pretrained=False), load_file(finished))
        return network.to(device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def _without_test_folds(scenes: Sequence[Scene]) -> list[Scene]:
    """So that the starter, and the models that are scored on those folds, can share a network."""
    return [scene for scene in scenes if not (scene.specimen.complete and scene.specimen.fold in TEST_FOLDS)]


@torch.no_grad()
def _run(detector: nn.Module, images: Pixels) -> Array:
    return detector(as_input(images)).cpu().numpy()


@torch.no_grad()
def _log_chances(backbones: nn.Module, windows: Pixels) -> Array:
    with torch.backends.cudnn.flags(enabled=False):  # It would plan anew for each field's count.
        return backbones(as_input(windows))[0].log_softmax(dim=2).cpu().numpy()
