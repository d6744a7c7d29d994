"""Real cells through the starter model, as different microscopes and cameras would show them."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from skimage import data

from diagnosis.cells.detection import describe_points
from diagnosis.cells.matching import match
from diagnosis.imaging.preparation import to_working
from diagnosis.labels import ABNORMAL, BETHESDA
from diagnosis.pipeline import assess, describe
from diagnosis.results import Scale

SCALE = Scale(0.25, "request")


@pytest.fixture(scope="module")
def pixels(lesion_field):
    return lesion_field.load()


@pytest.fixture(scope="module")
def plain(starter, pixels):
    return assess(starter, pixels, SCALE)


def places(cells, zoom=1):
    return np.array([(cell.x, cell.y) for cell in cells]) / zoom


def f1(found, marked):
    return 2 * np.count_nonzero(match(found, marked, 20) >= 0) / (len(found) + len(marked))


def resized(pixels, zoom):
    image = Image.fromarray(pixels)
    return np.asarray(image.resize((round(image.width * zoom), round(image.height * zoom)), Image.LANCZOS))


def blurred(pixels, radius):
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(radius)))


def test_a_lesion_is_found_ranked_and_suggested(plain, lesion_field):
    assert plain.suggestion in ABNORMAL
    assert f1(places(plain.cells), places(lesion_field.marks)) > 0.7
    scores = [cell.abnormal for cell in plain.cells]
    assert scores == sorted(scores, reverse=True)
    for cell in plain.cells:
        assert tuple(cell.scores) == BETHESDA
        assert sum(cell.scores.values()) == pytest.approx(1)
        assert cell.abnormal == pytest.approx(1 - cell.scores["NILM"])
        assert np.hypot(*(np.mean(cell.nucleus, axis=0) - (cell.x, cell.y))) < 30


def test_pointing_at_a_found_cell_gives_its_score_again(starter, pixels, plain):
    worst, best = plain.cells[0], plain.cells[-1]
    again = describe(starter, pixels, 0.25, [(best.x, best.y), (worst.x, worst.y)])
    assert [(cell.x, cell.y) for cell in again] == [(best.x, best.y), (worst.x, worst.y)]
    assert [cell.abnormal for cell in again] == pytest.approx([best.abnormal, worst.abnormal], abs=0.05)


def test_a_corner_can_be_pointed_at(starter, pixels):
    assert len(describe(starter, pixels, 0.25, [(0, 0), (1279, 959)])) == 2


@pytest.mark.parametrize(
    "lamp", [(1, 0.92, 0.55), (0.6, 0.8, 1), (0.35, 0.35, 0.35)], ids=["yellow", "blue", "dim"]
)
def test_the_lamps_colour_does_not_matter(starter, pixels, plain, lamp):
    result = assess(starter, (pixels * lamp).round().astype(np.uint8), SCALE)
    assert result.suggestion in ABNORMAL
    assert f1(places(result.cells), places(plain.cells)) > 0.9


def test_an_eyepieces_black_circle_is_ignored(starter, pixels, plain):
    rows, columns = np.ogrid[:960, :1280]
    inside = np.hypot(rows - 480, columns - 640) < 470
    result = assess(starter, np.where(inside[..., None], pixels, 6).astype(np.uint8))
    assert result.scale.microns_per_pixel == pytest.approx(0.25, rel=0.2)
    visible = [cell for cell in plain.cells if inside[cell.y, cell.x]]
    assert f1(places(result.cells), places(visible)) > 0.8


@pytest.mark.parametrize("zoom", [0.5, 1.6])
def test_another_objectives_scale_is_estimated(starter, pixels, plain, zoom):
    result = assess(starter, resized(pixels, zoom))
    assert result.scale.source == "estimate"
    assert result.scale.microns_per_pixel == pytest.approx(0.25 / zoom, rel=0.2)
    assert f1(places(result.cells, zoom), places(plain.cells)) >= 0.85


def test_a_scale_that_is_given_is_used(starter, pixels, plain):
    result = assess(starter, resized(pixels, 0.5), Scale(0.5, "device"))
    assert result.scale == Scale(0.5, "device")
    area = [
        np.median([cell.measurements.nuclear_area_um2 for cell in each.cells]) for each in (result, plain)
    ]
    assert area[0] == pytest.approx(area[1], rel=0.1)


@pytest.mark.parametrize("kind", ["normal_superficiel", "light_dysplastic", "carcinoma_in_situ"])
def test_a_tight_crop_is_one_cell(starter, herlev, kind):
    unseen = [cell for cell in herlev if cell.group in starter.card["calibration_groups"]]
    for crop in [cell for cell in unseen if cell.name.startswith(kind)][:3]:
        result = assess(starter, crop.load())
        assert (result.kind, len(result.cells)) == ("cell", 1)
        assert crop.load_mask()[result.cells[0].y, result.cells[0].x] == 2
        assert (result.suggestion == "NILM") == kind.startswith("normal")


def test_an_abnormal_neighbour_in_a_normal_cells_crop_is_not_passed_over(starter, herlev):
    unseen = [cell for cell in herlev if cell.group in starter.card["calibration_groups"]]
    crop, stray = (
        next(cell for cell in unseen if cell.name.startswith(kind)).load().copy()
        for kind in ("normal_superficiel", "carcinoma_in_situ")
    )
    scale = Scale(0.201, "request")
    assert assess(starter, crop, scale).suggestion == "NILM"
    crop[: stray.shape[0], : stray.shape[1]] = stray
    result = assess(starter, crop, scale)
    assert result.suggestion in ABNORMAL
    assert [cell.label == "NILM" for cell in result.cells] == [False, True]


def document():
    page = Image.new("RGB", (1200, 900), "white")
    for line in range(25):
        colour = "navy" if line % 3 else "darkred"
        ImageDraw.Draw(page).text(
            (40, 30 + 34 * line), "Request for cervical cytology " * 3, colour, font_size=24
        )
    return np.asarray(page)


def grainy(colour):
    return np.clip(np.random.default_rng(0).normal(colour, 3, (600, 800, 3)), 0, 255).astype(np.uint8)


def grey(pixels):
    return np.repeat(pixels.mean(axis=2, keepdims=True), 3, axis=2)


UNREADABLE = {
    "blank": (lambda pixels: np.full_like(pixels, 255), "blank"),
    "blank crop": (lambda pixels: np.full((90, 90, 3), 255, np.uint8), "blank"),
    "bare glass": (lambda pixels: grainy((235, 228, 205)), "blank"),
    "dark": (lambda pixels: pixels // 12, "dark"),
    "out of focus": (lambda pixels: blurred(pixels, 7), "focus"),
    "far out of focus": (lambda pixels: blurred(pixels, 16), "focus"),
    "greyscale": (lambda pixels: grey(pixels).astype(np.uint8), "greyscale"),
    "sepia": (lambda pixels: (grey(pixels) * (1, 0.9, 0.7)).astype(np.uint8), "greyscale"),
    "document": (lambda pixels: document(), "document"),
    "portrait": (lambda pixels: data.astronaut(), "photograph"),
    "cat": (lambda pixels: data.chelsea(), "photograph"),
    "coffee": (lambda pixels: data.coffee(), "photograph"),
    "sliver": (lambda pixels: pixels[:5], "too small"),
}


@pytest.mark.parametrize("scale", [None, SCALE], ids=["no scale", "scale given"])
@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_judged_is_turned_away_with_the_cause(starter, pixels, name, scale):
    spoil, cause = UNREADABLE[name]
    result = assess(starter, spoil(pixels), scale)
    assert (result.status, result.suggestion, result.abnormal, result.cells) == (
        "not_assessable",
        None,
        None,
        [],
    )
    assert cause in result.reason


def test_a_smear_with_no_cells_is_not_normal(starter, pixels, plain):
    """The field's own glass and debris, with every part that holds a cell painted over."""
    emptied = Image.fromarray(pixels)
    glass = tuple(np.percentile(pixels, 90, axis=(0, 1)).astype(int).tolist())
    for cell in plain.cells:
        ImageDraw.Draw(emptied).circle((cell.x, cell.y), 170, glass)
    result = assess(starter, np.asarray(emptied), SCALE)
    assert (result.status, result.reason) == ("not_assessable", "No epithelial cells were found.")


def test_too_weak_an_objective_is_turned_away(starter, pixels):
    result = assess(starter, resized(pixels, 0.15), Scale(1.67, "request"))
    assert result.status == "not_assessable"
    assert "magnification" in result.reason


@pytest.mark.parametrize("microns", [0.04, 0.08, 0.125])
def test_a_wrong_scale_that_shrinks_a_lesion_does_not_clear_it(starter, pixels, microns):
    result = assess(starter, pixels, Scale(microns, "device"))
    assert result.suggestion in ABNORMAL or (result.suggestion is None and result.reason)


def test_a_normal_field_is_cleared_only_at_a_scale_that_fits(starter, unseen_fields):
    normal = next(field for field in unseen_fields if {mark.label for mark in field.marks} == {"NILM"}).load()
    assert assess(starter, normal, SCALE).suggestion == "NILM"
    assert "Check the scale" in assess(starter, normal, Scale(0.12, "device")).reason


def test_a_field_that_is_partly_out_of_focus_is_not_cleared(starter, unseen_fields, pixels):
    normal = next(field for field in unseen_fields if {mark.label for mark in field.marks} == {"NILM"}).load()
    result = assess(starter, np.hstack([normal, blurred(pixels, 16)]), SCALE)
    assert result.suggestion is None
    assert "part of a field is out of focus" in result.reason


def test_a_nucleus_at_the_image_s_edge_is_still_shown_but_counts_for_less(starter, pixels, plain):
    working, cell = to_working(pixels, 0.25), plain.cells[0]
    point = np.array([[cell.x // 2, cell.y // 2]], float)
    cut = working[:, : cell.x // 2 + 3]
    same_view = np.pad(cut, ((0, 0), (0, 100), (0, 0)), constant_values=255)
    [at_edge], [inside] = (
        describe_points(starter.networks, starter.projection, image, point, np.array([0.5]))
        for image in (cut, same_view)
    )
    assert at_edge.cell_probability < inside.cell_probability
    assert at_edge.keep_probability == inside.keep_probability
