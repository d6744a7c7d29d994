from itertools import combinations

import cv2
import numpy as np
import pytest

from diagnosis.cells.masks import CYTOPLASM, NUCLEUS
from diagnosis.methods.cascade_forest import tsallis
from diagnosis.methods.cascade_forest.cascade import Cascade
from diagnosis.methods.cascade_forest.denoising import adaptive_weighted_mean
from diagnosis.methods.cascade_forest.resnet import segmented
from diagnosis.methods.parts import Cell


def entropy_by_the_book(histogram, thresholds, q=tsallis.INDEX):
    total = 0
    for part in np.split(histogram, thresholds):
        own = (1 - ((part / part.sum()) ** q).sum()) / (q - 1)
        total += own + (1 - q) * total * own
    return total


@pytest.mark.parametrize("count", [1, 2, 3])
def test_sailfish_finds_the_thresholds_that_exhaustive_search_does(herlev, count):
    for specimen in herlev[:: 300 if count == 3 else 100]:
        grey = cv2.cvtColor(specimen.load(), cv2.COLOR_RGB2GRAY)
        histogram = np.bincount(grey.ravel(), minlength=256)
        every = np.fromiter(
            combinations(range(grey.min() + 1, int(grey.max()) + 1), count), (np.uint8, (count,))
        )
        best = every[tsallis.entropy(histogram, every).argmax()]
        found = tsallis.find_thresholds(grey, count)
        assert entropy_by_the_book(histogram, found) == pytest.approx(
            entropy_by_the_book(histogram, best), rel=1e-3
        )
        assert tsallis.entropy(histogram, found[None])[0] == pytest.approx(
            entropy_by_the_book(histogram, found)
        )
        assert count == 3 or found.tolist() == best.tolist()


def plain_cell():
    radii = np.hypot(*(np.indices((96, 96)) - 48))
    truth = np.select([radii < 14, radii < 36], [NUCLEUS, CYTOPLASM])
    grey = np.array([210, 130, 50])[truth] + np.random.default_rng(0).uniform(-39, 39, truth.shape)
    return np.dstack([grey.astype(np.uint8)] * 3), truth


def test_the_filter_removes_salt_and_pepper_and_leaves_most_other_pixels_as_they_are():
    clean, chance = plain_cell()[0], np.random.default_rng(1).random((96, 96, 3))
    noisy = np.select([chance < 0.15, chance > 0.85], np.uint8([0, 255]), clean)
    filtered = adaptive_weighted_mean(noisy)
    assert not np.isin(filtered, (0, 255)).any()
    assert (filtered == clean)[noisy == clean].mean() > 0.98
    assert abs(filtered.astype(int) - clean)[noisy != clean].mean() < 25


def test_thresholds_outline_a_plain_cell_and_remove_its_glass():
    pixels, truth = plain_cell()
    assert (tsallis.outline(pixels) == truth).mean() > 0.95
    shown = segmented(Cell(pixels, 0.5), "glass-removed")[8:-8, 8:-8]
    assert (shown[truth == 0] == 255).mean() > 0.5  # of four classes, two share the glass
    assert (shown[truth > 0] < 255).mean() > 0.98
    assert len(np.unique(segmented(Cell(pixels, 0.5), "levels"))) == 4


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_picture_is_no_error(grey):
    blank = np.full((20, 30, 3), grey, np.uint8)
    assert segmented(Cell(blank, 0.3), "glass-removed").shape == (112, 112, 3)
    assert tsallis.outline(blank).shape == (20, 30)


def test_the_cascade_grows_while_validation_improves_and_no_further():
    features = np.random.default_rng(0).normal(size=(500, 6))
    labels = features[:, 0] * features[:, 1] > 0
    cascade = Cascade(trees=8).fit(features[:300], labels[:300])
    *kept, dropped = cascade.accuracies_
    assert len(cascade.levels_) == len(kept) > 1
    assert kept == sorted(set(kept))
    assert dropped <= kept[-1]
    assert [folds[0].completely_random for folds in cascade.levels_[0]] == [False, False, True, True]
    assert cascade.score(features[300:], labels[300:]) > 0.8


def test_the_cascade_validates_on_whole_groups():
    random, groups = np.random.default_rng(0), np.arange(240) // 6
    features, labels = random.normal(size=(40, 8))[groups], groups % 2
    by_cell, by_group = (Cascade(5, most_levels=1).fit(features, labels, each) for each in (None, groups))
    assert by_group.accuracies_[0] < 0.75 < 0.9 < by_cell.accuracies_[0]
