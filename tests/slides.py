"""Small slides for tests, and a stand-in for the networks that finds dark dots."""

import cv2
import numpy as np
from scipy import ndimage

from annotations import versions
from diagnosis import pipeline, quality
from diagnosis.model import STARTER, Model
from diagnosis.slides import regions
from diagnosis.slides.tiling import BARE, FIELD_HEIGHT, FIELD_WIDTH, GLASS, write_slide
from diagnosis.survey import Survey
from tests.factories import make_finding, make_model

SCALE = 1.0  # µm a pixel, so that a few megapixels make several regions
SEAM = 944
BLUE, RED = (40, 40, 150), (150, 30, 40)


def dotted(normal=(), high=()):
    field = np.full((FIELD_HEIGHT, FIELD_WIDTH, 3), GLASS, np.uint8)
    for places, colour in ((normal, BLUE), (high, RED)):
        for place in places:
            cv2.circle(field, place, 5, colour, -1)
    return field


def dotted_slide(path, normal=((100, 100), (SEAM, 300)), high=((1100, 500),), scale=SCALE):
    """Two regions with dots, one of them on the seam, and a third of bare glass."""
    return write_slide(path, [dotted(normal, high)], [[0, BARE]], scale)


def find_dots(model, working, zoom, origin):
    dots, count = ndimage.label(working[..., 1] < 128)
    cells = []
    for row, column in ndimage.center_of_mass(dots > 0, dots, range(1, count + 1)):
        # Each region leans its own way, as the real detector's rounding may.
        x, y = (np.array([column, row]) + 0.5) * zoom - 0.5 + origin + (-1 if origin[0] < SEAM - 100 else 1)
        red, _, blue = working[round(row), round(column)]
        cells.append(make_finding(round(x), round(y), *(("HSIL", 0.999) if red > blue else ("NILM", 0.001))))
    return cells


def without_networks(monkeypatch):
    make_model(live=True)
    monkeypatch.setattr(versions, "load", lambda version, model=Model.load(STARTER): model)
    monkeypatch.setattr(regions, "survey", lambda *_: Survey(0.5, 1.0, 1.0))
    monkeypatch.setattr(quality, "edge_width", lambda working: 0.5)
    monkeypatch.setattr(pipeline, "find_cells", find_dots)
    monkeypatch.setattr(pipeline, "describe", lambda m, p, s, places: [make_finding(*xy) for xy in places])
