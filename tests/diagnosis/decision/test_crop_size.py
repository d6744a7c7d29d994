"""A lone cell says little about its size, so it must look normal at the scales nearby too."""

import numpy as np
import pytest

from diagnosis.cells.features import BLOCK_OF_COLUMN
from diagnosis.model.classifier import Classifier
from diagnosis.pipeline import assess
from diagnosis.results import Scale

LOG_NUCLEAR_AREA = list(BLOCK_OF_COLUMN).index("shape")


@pytest.mark.parametrize(("abnormal_from", "suggestion"), [(0.8, "HSIL"), (1.25, None), (3, "NILM")])
def test_a_cell_near_the_size_of_a_lesion_is_not_called_normal(
    starter, herlev, monkeypatch, abnormal_from, suggestion
):
    """Here a nucleus is abnormal from so many times this one's area, and nothing else counts."""
    crop = next(cell for cell in herlev if cell.published == "normal_intermediate")
    scale = Scale(crop.microns_per_pixel, "request")
    [cell] = assess(starter, crop.load(), scale, "cell").cells
    limit = np.log(abnormal_from * cell.measurements.nuclear_area_um2)

    def by_size(classifier, features):
        abnormal = np.where(features[:, LOG_NUCLEAR_AREA] > limit, 0.99, 0.001)
        return np.column_stack([1 - abnormal, np.outer(abnormal, [0, 0, 0, 1, 0])]), abnormal

    monkeypatch.setattr(Classifier, "scores", by_size)
    monkeypatch.setattr("diagnosis.pipeline.NOTABLE_MISFIT", np.inf)
    result = assess(starter, crop.load(), scale, "cell")
    assert (result.suggestion, result.cells[0].label) == (suggestion, suggestion or "NILM")
    assert suggestion or "different size" in result.reason


def test_plainly_normal_cells_are_still_called_normal(starter, herlev):
    unseen = [cell for cell in herlev if cell.group in starter.card["calibration_groups"]]
    normal = [cell for cell in unseen if cell.marks[0].label == "NILM"]
    suggestions = [assess(starter, cell.load()).suggestion for cell in normal[::5]]
    assert suggestions.count("NILM") > len(suggestions) / 2
