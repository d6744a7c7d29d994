"""Multilevel thresholds that maximise Tsallis entropy, and the outlines that they give."""

import cv2
import numpy as np

from diagnosis.cells.masks import largest_edge, mask_of
from diagnosis.methods.cascade_forest.denoising import adaptive_weighted_mean
from diagnosis.methods.cascade_forest.sailfish import sailfish_search
from diagnosis.results import Array, Pixels

INDEX = 0.8  # the entropic index q


def entropy(histogram: Array, thresholds: Array) -> Array:
    """For each row of sorted thresholds, the classes' entropies joined by the pseudo-additive rule."""
    shares = histogram / histogram.sum()
    bounds = np.column_stack([np.zeros(len(thresholds), int), thresholds, np.full(len(thresholds), 256)])
    masses, powers = (np.diff(np.append(0, each.cumsum())[bounds]) for each in (shares, shares**INDEX))
    # Each factor is 1 + (1 - q) S for one class. An empty class makes the product 0, the worst.
    factors = powers / np.maximum(masses, 1e-12) ** INDEX
    return (factors.prod(axis=1) - 1) / (1 - INDEX)


def find_thresholds(greys: Array, count: int, seed: int = 0) -> Array:
    """The first grey level of each class but the darkest."""
    histogram, darkest = np.bincount(greys.ravel(), minlength=256), int(greys.min())
    spread = int(greys.max()) - darkest

    def levels(points: Array) -> Array:
        return np.sort(darkest + 1 + (points * spread).astype(int), axis=-1)

    return levels(sailfish_search(lambda points: entropy(histogram, levels(points)), count, seed))


def outline(pixels: Pixels) -> Pixels:
    """Of two thresholds, the largest dark region is the nucleus, and the brightest class is glass."""
    grey = cv2.cvtColor(adaptive_weighted_mean(pixels), cv2.COLOR_RGB2GRAY)
    dark, bright = find_thresholds(grey, 2)
    return mask_of(grey.shape, largest_edge(grey < bright), largest_edge(grey < dark))
