import cv2
import numpy as np
import pytest
from skimage import data

from diagnosis.cells.matching import match
from diagnosis.datasets.drawn import draw_field
from diagnosis.decision.checks import Conditions, withheld
from diagnosis.imaging import quality
from diagnosis.imaging.eyepiece import find_eyepiece
from diagnosis.imaging.focus import Edges
from diagnosis.imaging.preparation import balance, cut_to_view, thumbnail
from diagnosis.labels import ABNORMAL
from diagnosis.pipeline import assess
from diagnosis.results import Scale
from tests.eyepieces import through_eyepiece

SCALE = Scale(0.25, "request")
CENTRED = {"centre": (640, 480), "radius": 470}
PHOTOS = {
    "black": CENTRED,
    "grey": {**CENTRED, "surround": 45},
    "lit by the room": {**CENTRED, "surround": (90, 80, 70)},
    "dim rim, through a messenger": {**CENTRED, "dimming": 0.4, "surround": 20, "quality": 70},
    "a rim as dark as the surround": {**CENTRED, "dimming": 0.6, "surround": 70},
    "a rim with a quarter of the light": {**CENTRED, "dimming": 0.74},
    "cut by two edges": {"centre": (400, 300), "radius": 600, "surround": 40, "dimming": 0.3},
    "only corners are dark": {"centre": (640, 480), "radius": 720, "surround": 25, "dimming": 0.3},
    "small and far off centre": {"centre": (500, 450), "radius": 380, "size": (1800, 1400), "surround": 35},
}


@pytest.fixture(scope="module")
def drawn():
    return cv2.resize(draw_field(1).pixels, (1280, 960))


@pytest.mark.parametrize("name", PHOTOS)
def test_inside_the_circle_is_the_plain_field_and_outside_is_glass(drawn, name):
    photo = through_eyepiece(drawn, **PHOTOS[name])
    found, width = find_eyepiece(thumbnail(photo)), photo.shape[1]
    assert (found.x * width, found.y * width) == pytest.approx(PHOTOS[name]["centre"], abs=8)
    assert 5 < PHOTOS[name]["radius"] - found.radius * width < 35
    balanced, inside = balance(photo), found.inside(photo.shape)
    assert np.abs(balanced[:960, :1280].astype(int) - balance(drawn))[inside[:960, :1280]].mean() < 5
    assert balanced[~inside].min() > 245


@pytest.mark.parametrize("shear", [(1.12, 0), (1, 0.15)])
def test_a_phone_held_askew_sees_an_ellipse(drawn, shear):
    def askew(pixels, border):
        return cv2.warpAffine(pixels, np.array([[*shear, -70], [0, 1, 0]]), (1280, 960), borderValue=border)

    photo = askew(through_eyepiece(drawn, surround=40, dimming=0.3), (40, 40, 40))
    lit = askew(through_eyepiece(np.full_like(drawn, 255), surround=0), (0, 0, 0))[..., 0] > 250
    inside = find_eyepiece(thumbnail(photo)).inside(photo.shape)
    assert (np.count_nonzero(inside & ~lit), inside.sum() / lit.sum() > 0.9) == (0, True)


def blurred_share(working, counted=None):
    return Edges.of(working, counted).share_wider_than(quality.WIDEST_EDGE_IN_CROP)


def test_the_scale_is_sought_where_the_circle_is(drawn):
    photo = through_eyepiece(drawn, **PHOTOS["small and far off centre"])
    assert cut_to_view(photo, thumbnail(photo)).shape[:2] == pytest.approx((730, 730), abs=30)
    assert cut_to_view(drawn, thumbnail(drawn)) is drawn


def test_black_bars_do_not_make_a_blurred_field_look_sharp(starter, lesion_field):
    pixels = cv2.GaussianBlur(lesion_field.load(), (0, 0), 7)
    pixels[:200] = pixels[-200:] = 0
    assert "out of focus" in assess(starter, pixels, SCALE).reason


def test_a_date_stamp_on_the_surround_does_not_hide_the_circle(drawn):
    photo = through_eyepiece(drawn, surround=40)
    cv2.putText(photo, "12.03.26", (10, 940), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255, 255, 255), 4)
    assert balance(photo)[900:, :200].min() > 245


def test_what_is_lit_outside_the_circle_is_noticed(drawn):
    photo = through_eyepiece(drawn, (500, 480), 450, (1800, 960))
    cv2.putText(photo, "12.03.26", (1000, 940), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255, 255, 255), 4)
    assert quality.unjudged_share(photo, thumbnail(photo)) == 0
    collage = np.maximum(photo, through_eyepiece(drawn, (1400, 400), 130, (1800, 960)))
    assert "not judged" in withheld(
        Conditions(unjudged_share=quality.unjudged_share(collage, thumbnail(collage)))
    )


def test_cells_in_a_shadow_are_not_taken_for_a_surround(cric):
    pixels = max(cric, key=lambda field: len(field.marks)).load()
    lit = through_eyepiece(np.full_like(pixels, 255), surround=115) / 255
    assert find_eyepiece(thumbnail((pixels * lit).astype(np.uint8))) is None


def test_a_cameras_field_has_no_circle(cric):
    assert [field.name for field in cric[::3] if find_eyepiece(thumbnail(field.load()))] == []


@pytest.fixture(scope="module")
def plain(starter, lesion_field):
    return assess(starter, lesion_field.load(), SCALE)


@pytest.mark.parametrize("name", ["grey", "dim rim, through a messenger", "cut by two edges"])
def test_a_photo_gives_the_plain_fields_cells_that_it_shows(starter, lesion_field, plain, name):
    def well_inside(result):
        places = np.array([(cell.x, cell.y) for cell in result.cells])
        return places[np.hypot(*(places - PHOTOS[name]["centre"]).T) < PHOTOS[name]["radius"] - 50]

    result = assess(starter, through_eyepiece(lesion_field.load(), **PHOTOS[name]), SCALE)
    assert {result.suggestion, plain.suggestion} <= set(ABNORMAL)
    found, expected = well_inside(result), well_inside(plain)
    assert 2 * np.count_nonzero(match(found, expected, 20) >= 0) / (len(found) + len(expected)) > 0.8


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 7), "out of focus"),
        (lambda pixels: np.full_like(pixels, (235, 228, 205)), "blank"),
        (lambda pixels: pixels[..., [1, 1, 1]], "greyscale"),
        (lambda pixels: cv2.resize(data.astronaut(), pixels.shape[1::-1]), "photograph"),
    ],
)
def test_a_crisp_circle_does_not_vouch_for_what_is_in_it(starter, lesion_field, spoil, cause):
    photo = through_eyepiece(spoil(lesion_field.load()), surround=(50, 40, 30), dimming=0.3, softness=1)
    result = assess(starter, photo, SCALE)
    assert result.status == "not_assessable"
    assert cause in result.reason


def test_a_blurred_part_is_seen_beside_the_circles_edge(drawn):
    working = cv2.resize(cv2.GaussianBlur(drawn, (0, 0), 12), None, fx=0.5, fy=0.5)
    photo = through_eyepiece(working, softness=1)
    counted = quality.judged_for_focus(photo, thumbnail(photo), photo)
    assert blurred_share(balance(photo), counted) > 0.8 * blurred_share(balance(working)) > 0.5
