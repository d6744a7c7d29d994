import zipfile

import numpy as np
import pytest
import xlrd
from skimage.feature import graycomatrix, local_binary_pattern
from skimage.transform import rotate
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

from diagnosis import methods
from diagnosis.cells.masks import NUCLEUS
from diagnosis.methods.classifiers import FuzzyKnn
from diagnosis.methods.folds import assign_folds
from diagnosis.methods.parts import Cell
from diagnosis.methods.q_fuzzy.measurements import Measurements, lbp_hf
from diagnosis.methods.q_fuzzy.selection import QuantumSwarm, Relief, Sequential, Swarm, cross_validated_f1

# Herlev's column, our feature, the power of its unit of length, and how far the median cell may differ.
# The set traces edges more finely, so its perimeters are shorter.
SPREADSHEET = [
    ("Kerne_A", "nucleus area", 2, 0.01),
    ("KerneLong", "nucleus major axis", 1, 0.03),
    ("KerneShort", "nucleus minor axis", 1, 0.03),
    ("KerneElong", "nucleus aspect ratio", 0, 0.03),
    ("KernePeri", "nucleus perimeter", 1, 0.07),
    ("KerneRund", "nucleus roundness", 0, 0.05),
    ("Kerne_Ycol", "nucleus brightness", 0, 0.01),
    ("Cyto_Ycol", "cytoplasm brightness", 0, 0.01),
    ("K/C", "nucleus to cell ratio", 0, 0.01),
]
COUNTS = {
    "KerneMax": "nucleus maxima",
    "KerneMin": "nucleus minima",
    "CytoMax": "cytoplasm maxima",
    "CytoMin": "cytoplasm minima",
}

NAMES = (
    *(f"nucleus {name}" for name in ("area", "major axis", "minor axis", "aspect ratio", "perimeter")),
    *(f"nucleus {name}" for name in ("roundness", "maxima", "minima", "homogeneity", "brightness")),
    *(f"cytoplasm {name}" for name in ("maxima", "minima", "brightness")),
    *("cell area", "cell compactness", "nucleus to cell ratio"),
)


def measure(cell):
    [row] = Measurements().transform([cell])
    assert len(row) == 54
    return row


def test_the_measurements_agree_with_herlevs_own_spreadsheet(real_data, herlev):
    with zipfile.ZipFile(real_data / "herlev.zip") as archive:
        book = xlrd.open_workbook(file_contents=archive.read("smear2005/new_database_results.xls"))
    header, *rows = ([cell.value for cell in row] for row in book.sheet_by_index(0))
    by_name, some = {row[0].removesuffix(".BMP"): row for row in rows}, herlev[::10]
    theirs = dict(
        zip(header[1:], np.array([by_name[one.name.split("/")[1]][1:] for one in some]).T, strict=True)
    )
    cells = [Cell(one.load(), one.microns_per_pixel, mask=one.load_mask()) for one in some]
    ours = dict(zip(NAMES, Measurements().transform(cells).T, strict=False))
    for column, name, power, tolerance in SPREADSHEET:
        assert np.median(abs(ours[name] / 0.201**power / theirs[column] - 1)) < tolerance, name
    np.testing.assert_allclose(ours["cell area"] / 0.201**2, theirs["Kerne_A"] + theirs["Cyto_A"], rtol=0.02)
    for column, name in COUNTS.items():
        assert np.corrcoef(ours[name], theirs[column])[0, 1] > 0.95, name


def stripes(period):
    y, x = np.mgrid[:129, :129]
    return 100 + 60 * np.sin(x / period) + 20 * np.sin(y / period / 1.3), np.hypot(x - 64, y - 64) < 55


def test_lbp_hf_is_the_same_for_a_turned_texture_and_not_for_another():
    grey, disc = stripes(2)
    upright = lbp_hf(grey, disc)
    np.testing.assert_allclose(lbp_hf(np.rot90(grey), disc), upright, atol=1e-9)
    other = np.linalg.norm(lbp_hf(stripes(0.7)[0], disc) - upright)
    for angle in (45, 135):
        turned = rotate(grey, angle, order=3)
        assert np.linalg.norm(lbp_hf(turned, disc) - upright) < other / 3


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
def test_patterns_and_homogeneity_are_those_of_scikit_image():
    grey, disc = np.random.default_rng(0).uniform(0, 255, (129, 129)), stripes(1)[1]
    ours = lbp_hf(grey, disc)
    theirs = np.bincount(local_binary_pattern(grey, 8, 1, "uniform")[disc].astype(int)) / disc.sum()
    np.testing.assert_allclose([ours[35], *ours[:35:5], *ours[36:]], theirs, atol=1e-3)

    grey = grey.astype(np.uint8)
    pairs = graycomatrix(grey // 8, [1], np.arange(4) * np.pi / 4, 32, symmetric=True).sum(axis=(2, 3))
    expected = (pairs / (1 + abs(np.subtract(*np.indices(pairs.shape))))).sum() / pairs.sum()
    row = measure(Cell(np.dstack([grey] * 3), 0.5, mask=np.full(grey.shape, NUCLEUS, np.uint8)))
    assert row[NAMES.index("nucleus homogeneity")] == pytest.approx(expected, rel=1e-4)


def test_a_speck_can_be_measured_and_a_cell_with_no_nucleus_is_refused():
    pixels, mask = np.zeros((9, 9, 3), np.uint8), np.zeros((9, 9), np.uint8)
    with pytest.raises(ValueError, match="mask with a nucleus"):
        measure(Cell(pixels, 0.5, mask=mask))
    mask[0, 0] = NUCLEUS
    assert np.isfinite(measure(Cell(pixels, 0.5, mask=mask))).all()


def planted(count=240, width=20):
    """Three of the columns each give one bit of the class. The others are noise."""
    random = np.random.default_rng(0)
    features, kinds = random.normal(size=(count, width)), random.integers(8, size=count)
    features[:, [2, 7, 11]] = 0.4 * features[:, [2, 7, 11]] + 2 * (kinds[:, None] >> np.arange(3) & 1)
    return features.astype(np.float32), kinds


@pytest.mark.parametrize(
    "selector",
    [
        QuantumSwarm(FuzzyKnn(), rounds=60),
        Swarm(FuzzyKnn(), rounds=60),
        Sequential(FuzzyKnn()),
        Relief(keep=3),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_planted_features_are_found(selector):
    chosen = set(np.flatnonzero(selector.fit(*planted()).chosen_))
    assert chosen >= {2, 7, 11}
    assert len(chosen) <= 5


def test_fuzzy_knn_and_its_fast_cross_validation_are_distance_weighted_neighbours():
    features, kinds = planted()
    folds, called = assign_folds(kinds, np.arange(len(kinds)) // 9, 5, seed=0), np.empty_like(kinds)
    for test in (folds == fold for fold in range(5)):
        theirs = KNeighborsClassifier(4, weights=lambda distance: distance**-2.0).fit(
            features[~test], kinds[~test]
        )
        ours = FuzzyKnn(4).fit(features[~test], kinds[~test])
        np.testing.assert_allclose(
            ours.predict_proba(features[test]), theirs.predict_proba(features[test]), atol=1e-5
        )
        called[test] = theirs.predict(features[test])
    fitness = cross_validated_f1(FuzzyKnn(4), features, kinds, folds)
    assert fitness(np.ones(20, bool)) == pytest.approx(f1_score(kinds, called, average="macro"))


@pytest.mark.parametrize(
    "options",
    [
        {"selector": "all", "classifier": "random-forest"},
        {"selector": "relief", "classifier": "svm"},
        {"selector": "pso", "classifier": "naive-bayes", "judge": "classifier"},
        {"selector": "sequential", "neighbours": "7"},
    ],
)
def test_the_papers_comparisons_learn(options):
    features, kinds = planted(width=12)
    estimator = methods.build("q-fuzzy", effort=0.01, **options).estimator.fit(features[:180], kinds[:180])
    assert estimator.score(features[180:], kinds[180:]) > 0.6
