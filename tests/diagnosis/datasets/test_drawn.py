import numpy as np
import pytest

from diagnosis.datasets.drawn import draw_field
from diagnosis.model.folder import STARTER, Model
from diagnosis.pipeline import assess
from diagnosis.results import Scale


def test_a_seed_always_draws_the_same_field():
    first, again, other = (draw_field(seed, normal=2, leukocytes=1).pixels for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("lesions", "negative"), [({}, True), ({"koilocytes": 2, "high_grade": 3}, False)])
def test_the_real_model_makes_sense_of_a_drawn_field(lesions, negative):
    field = draw_field(7, **lesions)
    found = assess(Model.load(STARTER), field.pixels, Scale(field.microns_per_pixel, "request"))
    assert found.suggestion and (found.suggestion == "NILM") == negative
    places = np.array([(cell.x, cell.y) for cell in found.cells])
    seen = [np.linalg.norm(places - (x, y), axis=1).min() < 20 for x, y, _ in field.nuclei]
    assert np.mean(seen) >= 0.8
