"""The last step of `fusion-svm`: PCA, quadratic SVMs and their calibration, as plain arrays."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import expit, softmax

from diagnosis.labels import BETHESDA
from diagnosis.results import Array

GRADES = BETHESDA[1:]
# A quadratic bends back on itself far from its data, so extreme values are held at this many deviations.
EXTREME = 4.0


@dataclass(frozen=True)
class Basis:
    """Standardises, weighs the blocks of features against each other, and applies PCA."""

    mean: Array
    deviation: Array
    axes: Array

    def __call__(self, features: Array) -> Array:
        return standardised(features, self.mean, self.deviation) @ self.axes


def standardised(features: Array, mean: Array, deviation: Array) -> Array:
    return np.clip((features.astype(np.float32) - mean) / deviation, -EXTREME, EXTREME)


def margins(forms: Array, points: Array) -> Array:
    """An SVM with a quadratic kernel is one matrix, so no support vector needs to be kept."""
    extended = np.column_stack([points, np.ones(len(points))])
    return ((extended @ forms) * extended).sum(axis=2).T


@dataclass(frozen=True)
class Classifier:
    """One SVM tells abnormal from normal, five share out the grades, and one finds each label of a lab's."""

    basis: Basis
    forms: Array
    slopes: Array
    intercepts: Array
    debris: Array | None = None  # A calibrated form, once readers have marked enough as not a cell.

    def arrays(self) -> dict[str, Array]:
        own = {name: getattr(self, name) for name in ("forms", "slopes", "intercepts", "debris")}
        return asdict(self.basis) | {name: array for name, array in own.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Classifier":
        basis = Basis(arrays["mean"], arrays["deviation"], arrays["axes"])
        return cls(basis, arrays["forms"], arrays["slopes"], arrays["intercepts"], arrays.get("debris"))

    def scores(self, features: Array) -> tuple[Array, Array]:
        """Each class's chance, and the chance of an abnormality whatever a lab's own labels say."""
        odds = margins(self.forms, self.basis(features)) * self.slopes + self.intercepts
        abnormal = expit(odds[:, :1])
        grades, own = np.split(odds[:, 1:], [len(GRADES)], axis=1)
        bethesda = np.hstack([1 - abnormal, abnormal * softmax(grades, axis=1)])
        shares = softmax(np.column_stack([np.zeros(len(own)), own]), axis=1)
        return np.hstack([bethesda * shares[:, :1], shares[:, 1:]]), abnormal[:, 0]
