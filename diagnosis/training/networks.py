"""Trains the four networks from public sets, one after another."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.networks.runtime import SCALE_ESTIMATOR
from diagnosis.progress import Progress, tracked
from diagnosis.results import Array, Pixels
from diagnosis.training.architectures import ARCHITECTURES
from diagnosis.training.backbones import ClassificationTask
from diagnosis.training.detector import DetectionTask
from diagnosis.training.distillation import DistillationTask, Student
from diagnosis.training.export import half_weights
from diagnosis.training.loop import TrainingTask, as_input, device, train_network
from diagnosis.training.mining import with_debris, with_emphasis, with_nuclei
from diagnosis.training.scale_estimator import ScaleTask
from diagnosis.training.scenes import Scene
from diagnosis.training.segmenter import SegmentationTask

MINING_EFFORT = 1.5  # at most: a network that knows its fields by heart is tempted by nothing in them
SEGMENTER_EFFORT = 3.0  # at most: it has only Herlev's masks to learn from


@dataclass(frozen=True)
class Trainer:
    scenes: Sequence[Scene]
    effort: float
    checkpoints: Path
    progress: Progress
    withheld: str = ""  # A source that the classifying networks do not see.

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
        seen = _without_test_folds([scene for scene in self.scenes if scene.boxes is None])
        return self._train("segmenter", seen, partial(SegmentationTask, seen), SEGMENTER_EFFORT)

    def scale_estimator(self) -> nn.Module:
        seen = _without_test_folds(self.scenes)
        return self._train(SCALE_ESTIMATOR, seen, lambda: ScaleTask(_without_test_folds(self._placed)))

    def detector(self) -> nn.Module:
        return self._train("detector", self.scenes, lambda: DetectionTask(self._placed))

    def backbones(self) -> nn.Module:
        def student(network: nn.Module) -> nn.Module:
            network.load_state_dict(self._first_classifier.state_dict())
            return Student(network)

        seen = self._for_classifying(self.scenes)
        return self._train("backbones", seen, lambda: DistillationTask(self._emphasised()), student=student)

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
        for detector in (self.detector(), self._first_detector):
            detect = partial(_run, detector)
            scenes = [with_debris(scene, detect) for scene in tracked(scenes, "Mining debris", self.progress)]
        return scenes

    @cached_property
    def _first_classifier(self) -> nn.Module:
        seen = self._for_classifying(self.scenes)
        return self._train("backbones", seen, lambda: ClassificationTask(self._mined), MINING_EFFORT)

    def _emphasised(self) -> list[Scene]:
        """The third round: what fools the first classifier."""

        @torch.no_grad()
        def classify(windows: Pixels) -> Array:
            with torch.backends.cudnn.flags(enabled=False):  # It would plan anew for each field's count.
                logits = self._first_classifier(as_input(windows))[0]
            return logits.softmax(dim=2).mean(dim=1).cpu().numpy()

        scenes = tracked(self._mined, "Scoring debris", self.progress)
        return [with_emphasis(scene, classify) for scene in scenes]

    def _for_classifying(self, scenes: Sequence[Scene]) -> list[Scene]:
        return [scene for scene in scenes if scene.specimen.source != self.withheld]

    def _train(
        self,
        name: str,
        seen: Sequence[Scene],
        task: Callable[[], TrainingTask],
        most_effort: float = float("inf"),
        student: Callable[[nn.Module], nn.Module] | None = None,
    ) -> nn.Module:
        # Named after what it learns from, so that a run never resumes from other data.
        effort = float(min(self.effort, most_effort))
        specimens = [(scene.specimen.name, scene.specimen.marks) for scene in seen]
        key = hashlib.sha256(repr((specimens, effort, bool(student))).encode()).hexdigest()[:12]
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        checkpoint, finished = (self.checkpoints / f"{name}-{key}.{end}" for end in ("pt", "safetensors"))
        torch.manual_seed(0)
        network = ARCHITECTURES[name](pretrained=not (checkpoint.exists() or finished.exists()))
        if not finished.exists():
            learner = student(network) if student else network
            train_network(learner, task(), effort=effort, progress=self.progress, checkpoint=checkpoint)
            save_file(half_weights(network), checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(finished)
            checkpoint.unlink(missing_ok=True)
        network.load_state_dict(load_file(finished))
        return network.to(device()).eval()


def _without_test_folds(scenes: Sequence[Scene]) -> list[Scene]:
    """So that the starter, and the models that are scored on those folds, can share a network."""
    return [scene for scene in scenes if not (scene.specimen.complete and scene.specimen.fold in TEST_FOLDS)]


@torch.no_grad()
def _run(detector: nn.Module, images: Pixels) -> Array:
    return detector(as_input(images)).cpu().numpy()
