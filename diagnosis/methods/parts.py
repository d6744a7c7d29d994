"""Every method is a feature extractor, from cells to features, and an estimator, from features to scores.

As in scikit-learn, a constructor only stores settings, and what `fit` learns has a name that ends in `_`.
That is all that `storing` saves, so it must be an array, a plain value, a part, or a list or dict of those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import cv2
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline, make_pipeline

from diagnosis.imaging.preparation import cut_windows
from diagnosis.progress import Progress, quietly
from diagnosis.results import Array, Pixels


@dataclass(frozen=True)
class Cell:
    """A picture with one cell as its subject. For a method that takes whole fields, it may be a field."""

    pixels: Pixels
    microns_per_pixel: float
    centre: tuple[float, float] | None = None  # of the nucleus, as x and y; by default, of the picture
    mask: Pixels | None = None  # the size of the picture: CYTOPLASM, NUCLEUS or 0

    def window(self, size: int, microns_per_pixel: float) -> Pixels:
        """A square around the centre at a fixed physical scale. What lies beyond the picture is glass."""
        factor = self.microns_per_pixel / microns_per_pixel
        centre = self.centre or (np.array(self.pixels.shape[1::-1]) - 1) / 2
        (square,) = cut_windows(self.pixels, np.array([centre]), round(size / factor))
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
        return cv2.resize(square, (size, size), interpolation=method).astype(np.uint8, copy=False)


class Part(BaseEstimator):
    """Anything that can be saved with a method."""


class FeatureExtractor(Part):
    needs_masks: ClassVar[bool] = False
    # Whether `fit` learns from the cells. If not, features may be computed once for all folds.
    tuned: ClassVar[bool] = False
    trained_on: tuple[str, ...] = ()  # The public sets that its networks have seen already.

    def fit(self, cells: Sequence[Cell], labels: Array, progress: Progress = quietly) -> Self:
        """Always called before `transform`. Pretrained weights are fetched here, and never after."""
        return self

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        """One row for each cell, whatever other cells come with it. Values fit in half precision."""
        raise NotImplementedError


class Step(Part):
    """From features to other features: PCA or selection."""

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        raise NotImplementedError

    def transform(self, features: Array) -> Array:
        raise NotImplementedError


class Estimator(ClassifierMixin, Part):
    """Its module must not import torch: a web process loads a model's estimator."""

    classes_: Array  # sorted, and the order of the scores

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        """With groups, any split that it makes for itself keeps each group whole."""
        raise NotImplementedError

    def predict_proba(self, features: Array) -> Array:
        raise NotImplementedError

    def predict(self, features: Array) -> Array:
        return self.classes_[self.predict_proba(features).argmax(axis=1)]


class GroupedPipeline(Pipeline, Estimator):
    """Passes the groups on to the steps that take them."""

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        routed = {f"{name}__groups": groups for name, step in self.steps if isinstance(step, Part)}
        return super().fit(features, labels, **routed)


def pipeline(*steps: BaseEstimator) -> GroupedPipeline:
    return GroupedPipeline(make_pipeline(*steps).steps)


@dataclass(frozen=True)
class Method:
    name: str
    extractor: FeatureExtractor
    estimator: Estimator

    def fit(
        self, cells: Sequence[Cell], labels: Array, groups: Array | None = None, progress: Progress = quietly
    ) -> Self:
        features = self.extractor.fit(cells, labels, progress).transform(cells, progress)
        self.estimator.fit(features, labels, groups)
        return self

    def predict_proba(self, cells: Sequence[Cell]) -> Array:
        return self.estimator.predict_proba(self.extractor.transform(cells))

    @property
    def classes_(self) -> Array:
        return self.estimator.classes_
