"""`fusion-svm` as a lab runs it: the starter's networks give the features, and a quick refit learns them."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Self

import numpy as np

from diagnosis.labels import ABNORMAL, NORMAL, UNGRADED
from diagnosis.methods.parts import Cell, Estimator, FeatureExtractor
from diagnosis.model.classifier import GRADES, Basis, Classifier
from diagnosis.model.folder import starter
from diagnosis.model.refit import refit
from diagnosis.pipeline import assess, describe
from diagnosis.progress import Progress, quietly, tracked
from diagnosis.results import Array, CellFinding, Scale

OPTIONS: dict[str, tuple[str, ...]] = {}


def build(*, seed: int, effort: float) -> tuple[FeatureExtractor, Estimator]:
    return StarterFeatures(), Refit()


def subject_of(cell: Cell, is_field: bool = False) -> CellFinding:
    """The cell at the given centre, or else the one that the starter finds most suspicious."""
    scale, (height, width, _) = Scale(cell.microns_per_pixel, "request"), cell.pixels.shape
    found = (
        [] if cell.centre else assess(starter(), cell.pixels, scale, "field" if is_field else "cell").cells
    )
    point = cell.centre or (width / 2, height / 2)
    return (found or describe(starter(), cell.pixels, cell.microns_per_pixel, [point]))[0]


class StarterFeatures(FeatureExtractor):
    def __init__(self, model: str = "") -> None:
        self.model, self.trained_on = model or starter().name, tuple(starter().card["trained_on"])

    def transform(self, cells: Sequence[Cell], progress: Progress = quietly) -> Array:
        if self.model != starter().name:
            raise ValueError(f"These features are those of {self.model}, which is no longer the starter.")
        return np.array([subject_of(cell).features for cell in tracked(cells, "Describing cells", progress)])


class Refit(Estimator):
    """A class with no Bethesda name is learnt as one of a lab's own labels."""

    def fit(self, features: Array, labels: Array, groups: Array | None = None) -> Self:
        self.classes_, groups = np.unique(labels), np.arange(len(labels)) if groups is None else groups
        model = refit(starter(), features, _as_bethesda(labels), list(map(str, groups)))
        self.labels_, self.arrays_ = model.classes, astuple(model.classifier)
        return self

    def predict_proba(self, features: Array) -> Array:
        (basis, *svms), names = self.arrays_, _as_bethesda(self.classes_)
        known = dict(zip(self.labels_, Classifier(Basis(*basis), *svms).scores(features)[0].T, strict=True))
        # The score of a grade that is none of the classes still counts as abnormal.
        known[UNGRADED] = sum(known[grade] for grade in GRADES if grade not in names)
        scores = np.column_stack([known.get(name, 0) + np.full(len(features), 1e-12) for name in names])
        sick = np.isin(names, ABNORMAL)
        if sick.any() and UNGRADED not in names:
            scores[:, sick] *= 1 + (known[UNGRADED] / scores[:, sick].sum(axis=1))[:, None]
        return scores / scores.sum(axis=1, keepdims=True)


def _as_bethesda(labels: Array) -> list[str]:
    return [NORMAL if label == "normal" else str(label) for label in labels]
