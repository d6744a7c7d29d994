"""`fusion-svm-paper`: 81 descriptors and three tuned networks' logits, PCA, and an SVM.

The served `fusion-svm` grew from this one. docs/research/model.md says how they differ.
"""

from typing import Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from diagnosis.cells.descriptors import COUNT
from diagnosis.methods.classifiers import Svm
from diagnosis.methods.extractors import Joined, Texture
from diagnosis.methods.parts import Estimator, FeatureExtractor, Step, pipeline
from diagnosis.results import Array

DESCRIPTORS = {
    "statistical": range(13),
    "glcm": range(13, 26),
    "dwt-glcm": range(26, 39),
    "gabor": range(39, COUNT),
    "handcrafted": range(COUNT),
}
NETWORKS = ("resnet", "mobilenet", "third")
# The paper's configuration I is DESCRIPTORS, II is these, and III is "fused".
WITH_A_NETWORK = tuple(name + more for name in NETWORKS for more in ("", "+handcrafted"))
OPTIONS = {
    "features": ("fused", *DESCRIPTORS, *WITH_A_NETWORK),
    "kernel": ("quadratic", "linear", "cubic", "gaussian"),
    "components": ("35", *(str(count) for count in range(5, 75, 5) if count != 35)),
    # The paper's is ShuffleNet, whose weights are on download.pytorch.org and not on the model hub.
    "third": ("mobilenetv3", "shufflenet"),
    "pixels": ("few", "128", "224"),  # the paper's are 224; few is 64 for a cell and 128 for a field
    "subject": ("cells", "fields"),
}
VIEWS = 3


def build(
    *, seed: int, effort: float, features: str, kernel: str, components: str, third: str, **picture: str
) -> tuple[FeatureExtractor, Estimator]:
    from diagnosis.methods.tuning import STEPS, TunedNetwork

    whole, pixels = picture["subject"] == "fields", picture["pixels"]
    steps, views = max(2, round(STEPS * effort)), int(np.clip(round(VIEWS * effort), 1, 12))
    networks = {
        role: TunedNetwork(name, whole, pixels, views, steps, seed)
        for role, name in zip(NETWORKS, ("resnet18", "mobilenetv2", third), strict=True)
    }
    parts: list[FeatureExtractor] = [Texture(whole)]
    stages = [StandardScaler()]
    if features == "fused":
        parts, stages = [*parts, *networks.values()], [*stages, Components(int(components))]
    elif features in DESCRIPTORS:
        stages.append(Columns(DESCRIPTORS[features].start, DESCRIPTORS[features].stop))
    else:
        role, _, handcrafted = features.partition("+")
        parts = [*parts, networks[role]] if handcrafted else [networks[role]]
    return Joined(parts), pipeline(*stages, Svm(kernel))


class Columns(Step):
    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        self.width_ = features.shape[1]  # scikit-learn takes a step with no such attribute for unfitted.
        return self

    def transform(self, features: Array) -> Array:
        return features[:, self.start : self.stop]


class Components(Step):
    def __init__(self, count: int) -> None:
        self.count = count

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        fitted = PCA(min(self.count, *features.shape), svd_solver="full").fit(features)
        self.mean_, self.axes_ = fitted.mean_, fitted.components_.T
        return self

    def transform(self, features: Array) -> Array:
        return (features - self.mean_) @ self.axes_
