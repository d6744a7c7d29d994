import cv2
import numpy as np
import pytest

from diagnosis.datasets.drawn import draw_field
from diagnosis.imaging.micrometer import find_ruler
from tests.micrometers import micrometer


@pytest.mark.parametrize("apart", [9.3, 20.5, 41.7, 88])
@pytest.mark.parametrize("degrees", [0, 3, 45, 90, -28])
def test_the_finest_division_is_measured_at_any_angle(apart, degrees):
    assert find_ruler(micrometer(apart, degrees)).pixels_apart == pytest.approx(apart, rel=0.005)


def test_a_soft_picture_with_dust_gives_the_same():
    pixels = cv2.GaussianBlur(micrometer(40, 5), (0, 0), 3)
    for x, y in np.random.default_rng(0).integers(0, 960, (12, 2)):
        cv2.circle(pixels, (int(x), int(y)), 6, (60, 60, 60), -1)
    assert find_ruler(pixels).pixels_apart == pytest.approx(40, rel=0.005)


def test_cells_and_bare_glass_are_no_ruler():
    noise = np.random.default_rng(0).normal(220, 8, (960, 1280, 3)).clip(0, 255).astype(np.uint8)
    assert [find_ruler(pixels) for pixels in (draw_field(1).pixels, noise, noise[:4, :4])] == [None] * 3
