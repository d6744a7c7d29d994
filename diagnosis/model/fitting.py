"""Fits the classifier: PCA, then SVMs, then calibration on examples that they never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy.special import log_softmax, logit

from diagnosis.cells.features import ABNORMAL_ODDS, BLOCK_OF_COLUMN
from diagnosis.labels import ABNORMAL, BETHESDA, NORMAL, UNGRADED
from diagnosis.model.classifier import EXTREME, GRADES, Basis, Classifier, margins
from diagnosis.model.examples import Examples
from diagnosis.results import Array

# Scores are calibrated for a batch in which this share of the cells is abnormal, as in CRIC.
PREVALENCE = 0.25
OWN_LABEL_PREVALENCE = 0.1
LEAST_SLOPE = 0.05
ODDS_WEIGHTS = (1.5, 1.4, 0.7)  # Of ResNet, MobileNet and ShuffleNet, in the starter and in refits.


@dataclass(frozen=True)
class Settings:
    components: int
    cost: float
    curvature: float
    block_weights: dict[str, float]
    # Each backbone's log odds of an abnormality, if they are to weigh more than the rest of their block.
    odds_weights: tuple[float, ...] = ()
    of_grades: tuple[float, float] | None = None  # The cost and curvature of their SVMs, if these differ.
    softening: float = 1.0  # It shrinks the log odds of an abnormality towards those of the prevalence.


def fit_basis(features: Array, weights: Array, settings: Settings) -> Basis:
    features = features.astype(np.float32)
    mean = np.average(features, axis=0, weights=weights)
    variance = np.average((features - mean) ** 2, axis=0, weights=weights) + 1e-10
    # The pooled block is already in principal axes; full standardising would blow up its noise.
    pooled = BLOCK_OF_COLUMN == "pooled"
    deviation = np.sqrt(variance)
    emphasis = np.where(pooled, deviation, 1.0)
    balance = np.empty(len(mean))
    for block, weight in settings.block_weights.items():
        columns = block == BLOCK_OF_COLUMN
        balance[columns] = weight * np.sqrt(emphasis[columns] / emphasis[columns].sum())
    if settings.odds_weights:
        balance[ABNORMAL_ODDS] = settings.odds_weights
    balance /= np.linalg.norm(balance)
    standard = np.clip((features - mean) / deviation, -EXTREME, EXTREME) * balance
    axes = np.linalg.eigh(np.cov(standard.T, aweights=weights))[1][:, ::-1][:, : settings.components]
    return Basis(*(array.astype(np.float32) for array in (mean, deviation, balance[:, None] * axes)))


def binary_problems(labels: Array, own_labels: Sequence[str]) -> list[tuple[Array, Array]]:
    """For each SVM in order: which examples it learns from, and which of all are its positives."""
    graded = np.isin(labels, GRADES)
    return [
        (np.isin(labels, (*BETHESDA, UNGRADED)), np.isin(labels, ABNORMAL)),
        *((graded, labels == grade) for grade in GRADES),
        *((np.ones(len(labels), bool), labels == label) for label in own_labels),
    ]


def fit_form(points: Array, positive: Array, weights: Array, settings: Settings) -> Array:
    from sklearn.svm import SVC  # The site starts without scikit-learn.

    size = points.shape[1] + 1
    form = np.zeros((size, size))
    if positive.all() or not positive.any():
        form[-1, -1] = 2.0 if positive.any() else -2.0
        return form
    # Halfway to equal classes: a rare class is not ignored, and a common one is not swamped.
    share = np.average(positive, weights=weights)
    weights = weights * np.sqrt(0.5 / np.where(positive, share, 1 - share))
    svm = SVC(kernel="poly", degree=2, gamma=settings.curvature, coef0=1, C=settings.cost)
    svm.fit(points, positive, sample_weight=weights)
    support = np.column_stack([svm.support_vectors_ * settings.curvature, np.ones(len(svm.support_))])
    form = support.T @ (support * svm.dual_coef_.T)
    form[-1, -1] += svm.intercept_[0]
    return form


def fit_forms(points: Array, labels: Array, weights: Array, own: Sequence[str], settings: Settings) -> Array:
    cost, curvature = settings.of_grades or (settings.cost, settings.curvature)
    grades = replace(settings, cost=cost, curvature=curvature)
    return np.array(
        [
            fit_form(
                points[rows], positive[rows], weights[rows], grades if 0 < n <= len(GRADES) else settings
            )
            for n, (rows, positive) in enumerate(binary_problems(labels, own))
        ]
    )


def calibrate(unseen: Array, labels: Array, weights: Array, own_labels: Sequence[str]) -> tuple[Array, Array]:
    """Slopes and intercepts, from the margins of examples that the SVMs were not fitted on."""
    slopes, intercepts = np.ones(unseen.shape[1]), np.zeros(unseen.shape[1])
    for index, (rows, positive) in enumerate(binary_problems(labels, own_labels)):
        if not 1 <= index <= len(GRADES):
            prevalence = PREVALENCE if index == 0 else OWN_LABEL_PREVALENCE
            slopes[index], intercepts[index] = platt(
                unseen[rows, index], positive[rows], prevalence, weights[rows]
            )
    # One temperature for all grades: some have too few unseen examples for a curve of their own.
    graded, columns = np.isin(labels, GRADES), slice(1, 1 + len(GRADES))
    truth = labels[graded, None] == np.array(GRADES)

    def log_loss(slope: float) -> float:
        return -weights[graded] @ log_softmax(slope * unseen[graded, columns], axis=1)[truth]

    slopes[columns] = scipy.optimize.minimize_scalar(log_loss, bounds=(0.2, 4), method="bounded").x
    return slopes, intercepts


def platt(
    values: Array, positive: Array, prevalence: float, weights: Array | None = None
) -> tuple[float, float]:
    from sklearn.linear_model import LogisticRegression

    weights = np.ones(len(values)) if weights is None else weights
    share = np.average(positive, weights=weights)
    weights = weights * np.where(positive, prevalence / share, (1 - prevalence) / (1 - share))
    curve = LogisticRegression().fit(values[:, None], positive, sample_weight=weights)
    if curve.coef_[0, 0] >= LEAST_SLOPE:
        return float(curve.coef_[0, 0]), float(curve.intercept_[0])
    # A falling curve would turn a useless score upside down. This one stays near the prevalence.
    return LEAST_SLOPE, float(logit(prevalence) - LEAST_SLOPE * np.average(values, weights=weights))


def fit_classifier(examples: Examples, settings: Settings) -> Classifier:
    seen, unseen = examples[~examples.held_out], examples[examples.held_out]
    if len(set(unseen.labels == NORMAL)) < 2:
        raise ValueError("Calibration needs both normal and abnormal cells in the groups that are held out.")
    weights = np.ones(len(seen))
    basis = fit_basis(seen.features, weights, settings)
    points = basis(seen.features)
    forms = fit_forms(points, seen.labels, weights, (), settings)
    # A stiff SVM's margins are tiny, and calibration would hold back the steep slope that they need.
    forms[0] /= margins(forms[:1], points).std()
    unseen_margins = margins(forms, basis(unseen.features))
    slopes, intercepts = calibrate(unseen_margins, unseen.labels, np.ones(len(unseen)), ())
    slopes[0] *= settings.softening
    intercepts[0] = np.average(
        [intercepts[0], logit(PREVALENCE)], weights=[settings.softening, 1 - settings.softening]
    )
    return Classifier(basis, forms, slopes, intercepts)
