import numpy as np
import pytest
from scipy.special import expit

from diagnosis.model.fitting import platt


def test_a_score_that_points_the_wrong_way_clears_nobody():
    values = np.linspace(-8, -4, 200)
    slope, intercept = platt(values, values < -6, prevalence=0.25)
    assert slope > 0
    assert expit(slope * values + intercept) == pytest.approx(0.25, abs=0.03)
