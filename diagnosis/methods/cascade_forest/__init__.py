"""`cascade-forest`: a filter, Tsallis thresholds, ResNet-50's features and a cascade of forests."""

from diagnosis.methods.cascade_forest.cascade import Cascade
from diagnosis.methods.parts import Estimator, FeatureExtractor

OPTIONS = {"picture": ("glass-removed", "levels", "filtered")}
TREES = 50


def build(*, seed: int, effort: float, picture: str) -> tuple[FeatureExtractor, Estimator]:
    from diagnosis.methods.cascade_forest.resnet import SegmentedResNet

    return SegmentedResNet(picture), Cascade(max(3, round(TREES * effort)), seed=seed)
