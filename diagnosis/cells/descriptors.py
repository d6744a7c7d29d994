"""The 81 handcrafted descriptors of `fusion-svm`, for a whole batch of square images at once.

13 statistical, 13 of the co-occurrence matrix, 13 of that matrix on the Haar approximation, and 42
Gabor. docs/research/model.md records the choices that the paper leaves open.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from scipy.special import entr

from diagnosis.results import Array, Pixels

COUNT = 81
LEVELS, FINE_LEVELS = 8, 32
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))  # rows and columns: 0, 45, 90 and 135 degrees
SMALLEST_APPROXIMATION = 14  # what the paper's four levels leave of its 224 pixels
FREQUENCIES = (0.1, 0.2, 0.4)  # cycles a pixel
ORIENTATIONS = tuple(np.arange(7) * np.pi / 7)
PIXELS_AT_ONCE = 50_000  # more fall out of the processor's cache
SAMPLES_A_CYCLE = 2.5  # of a Gabor magnitude, which varies much more slowly than its wave


def describe_texture(images: Pixels) -> Array:
    step = max(1, PIXELS_AT_ONCE // images.shape[1] ** 2)
    return np.vstack([_describe(images[start : start + step]) for start in range(0, len(images), step)])


def _describe(images: Pixels) -> Array:
    grey = to_grey(images)
    fine = co_occurrence(quantise(grey, FINE_LEVELS), FINE_LEVELS, DIRECTIONS[:1])
    columns = [statistics(grey), haralick(fine)]
    for plane in (grey, haar_approximation(grey)):
        matrices = co_occurrence(quantise(plane, LEVELS), LEVELS, DIRECTIONS)
        columns += [haralick(matrices), statistics(matrices)]
    return np.hstack([*columns, gabor(grey)]).astype(np.float32)


def to_grey(images: Pixels) -> Array:
    return images @ (np.array([0.2125, 0.7154, 0.0721], np.float32) / 255)


def quantise(planes: Array, levels: int) -> Array:
    return np.minimum((planes * levels).astype(np.int32), levels - 1)


def statistics(planes: Array) -> Array:
    """Mean, variance, deviation, skewness, kurtosis, entropy, RMS, smoothness and IDM of values in 0..1."""
    values = planes.reshape(len(planes), -1).astype(np.float64)
    mean, variance = values.mean(axis=1), values.var(axis=1)
    standard = (values - mean[:, None]) / np.sqrt(variance[:, None] + 1e-12)
    squared = standard * standard
    rows, columns = np.indices(planes.shape[1:])
    nearness = (1 / (1 + (rows - columns) ** 2)).ravel()
    return np.column_stack(
        [
            mean,
            variance,
            np.sqrt(variance),
            (squared * standard).mean(axis=1),
            (squared * squared).mean(axis=1) - 3,
            entr(_histograms(quantise(values, 256), 256)).sum(axis=1) / np.log(2),
            np.sqrt(variance + mean**2),
            1 - 1 / (1 + variance),
            values @ nearness / nearness.sum(),
        ]
    )


def co_occurrence(planes: Array, levels: int, directions: Sequence[tuple[int, int]]) -> Array:
    """Symmetric and normalised, and averaged over the directions."""
    height, width = planes.shape[1:]
    total = np.zeros((len(planes), levels, levels))
    for down, across in directions:
        first = planes[:, : height - down, max(0, -across) : width - max(0, across)]
        second = planes[:, down:, max(0, across) : width - max(0, -across)]
        total += _histograms(first * levels + second, levels**2).reshape(total.shape)
    return (total + total.transpose(0, 2, 1)) / (2 * len(directions))


def haralick(matrices: Array) -> Array:
    """Contrast, correlation, energy and homogeneity of symmetric matrices."""
    chances = matrices.reshape(len(matrices), -1)
    contrast, mean, square, homogeneity = _haralick_weights(matrices.shape[1]) @ chances.T
    correlation = 1 - contrast / (2 * np.maximum(square - mean**2, 1e-12))
    return np.column_stack([contrast, correlation, (chances**2).sum(axis=1), homogeneity])


@cache
def _haralick_weights(levels: int) -> Array:
    rows, columns = np.indices((levels, levels), float).reshape(2, -1)
    return np.stack([(rows - columns) ** 2, rows, rows**2, 1 / (1 + np.abs(rows - columns))])


def haar_approximation(planes: Array) -> Array:
    """The low-low band, scaled back to 0..1: a Haar level is then the mean of four pixels."""
    while planes.shape[1] >= 2 * SMALLEST_APPROXIMATION and planes.shape[1] % 2 == 0:
        rows = planes[:, ::2] + planes[:, 1::2]
        planes = (rows[:, :, ::2] + rows[:, :, 1::2]) / 4
    return planes


def gabor(planes: Array) -> Array:
    """The mean and the deviation of each filter's magnitude, with the image wrapped at its edges.

    A filter is one wave down the columns times one along the rows, so it takes two matrix products.
    Its mirror image is made of the same four real parts.
    """
    count, size = planes.shape[:2]
    rows = planes.astype(np.float32, copy=False).reshape(-1, size)
    answers = np.empty((count, len(FREQUENCIES), len(ORIENTATIONS), 2))
    for band, frequency in enumerate(FREQUENCIES):
        for turn, angle in enumerate(ORIENTATIONS[: len(ORIENTATIONS) // 2 + 1]):
            down, across = (_waves(size, frequency, part(angle)) for part in (np.sin, np.cos))
            along = (rows @ across.mT).reshape(2, count, size, -1)
            (cos_cos, cos_sin), (sin_cos, sin_sin) = down[:, None, None] @ along
            answers[:, band, turn] = _magnitudes(cos_cos - sin_sin, sin_cos + cos_sin)
            if turn:
                answers[:, band, -turn] = _magnitudes(cos_cos + sin_sin, sin_cos - cos_sin)
    return answers.reshape(count, -1)


def _magnitudes(real: Array, imaginary: Array) -> Array:
    """It works in place, which keeps the maps in the processor's cache."""
    real *= real
    real += np.square(imaginary, out=imaginary)
    magnitudes = np.sqrt(real, out=real)  # cv2.magnitude's last bit varies by run
    return np.array([cv2.meanStdDev(each) for each in magnitudes]).reshape(-1, 2)


@cache
def _waves(size: int, frequency: float, share: float) -> Array:
    """Convolution along one axis with a Gaussian times a cosine, and times a sine, as two matrices."""
    sigma = 3 * np.sqrt(np.log(2) / 2) / (np.pi * frequency)  # a bandwidth of one octave
    places = np.arange(0, size, round(1 / (frequency * SAMPLES_A_CYCLE)))
    offsets = (places[:, None] - np.arange(size) + size // 2) % size - size // 2
    envelope = np.exp(-(offsets**2) / (2 * sigma**2)) / (np.sqrt(2 * np.pi) * sigma)
    envelope[envelope < 1e-12] = 0  # numbers too small for single precision slow the processor down
    phases = 2 * np.pi * frequency * share * offsets
    return (envelope * np.stack([np.cos(phases), np.sin(phases)])).astype(np.float32)


def _histograms(codes: Array, bins: int) -> Array:
    codes = codes.reshape(len(codes), -1)
    shifted = codes + bins * np.arange(len(codes))[:, None]
    return np.bincount(shifted.ravel(), minlength=bins * len(codes)).reshape(-1, bins) / codes.shape[1]
