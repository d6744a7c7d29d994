import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from diagnosis.cells.features import BLOCK_OF_COLUMN
from diagnosis.labels import BETHESDA, HIGH_GRADE, NOT_A_CELL, UNGRADED
from diagnosis.model.refit import MIN_CELLS_PER_LABEL, TooLittleData, refit


@pytest.fixture(scope="module")
def lab(starter):
    """Cells that the starter takes for normal. This lab tells three kinds apart by colour."""
    held_out = starter.memory[starter.memory.held_out]
    features = held_out[held_out.labels == "NILM"].features[:360].astype(np.float32)
    labels = np.resize(["NILM", UNGRADED, "glandular"], len(features))
    colour = np.flatnonzero(BLOCK_OF_COLUMN == "colour")
    spread = 3.5 * starter.classifier.basis.deviation
    for label, columns in ((UNGRADED, colour[:4]), ("glandular", colour[4:])):
        features[np.ix_(labels == label, columns)] += spread[columns]
    return features, labels, [f"patient-{index // 30}" for index in range(len(labels))]


@pytest.fixture(scope="module")
def refitted(starter, lab, tmp_path_factory):
    features, labels, groups = lab
    labels = labels[:240].tolist()
    labels[0], labels[3] = "trichomonas", NOT_A_CELL
    return refit(starter, features[:240], labels, groups[:240]).save(tmp_path_factory.mktemp("refit"))


def test_it_learns_the_labs_cells_and_its_own_label(refitted, lab):
    features, labels, _ = lab
    predictions, truth = refitted.predict(features[240:]), labels[240:]
    assert roc_auc_score(truth == UNGRADED, predictions.abnormal) > 0.95
    assert np.mean(predictions.labels[truth == "glandular"] == "glandular") > 0.8
    np.testing.assert_allclose(predictions.scores.sum(axis=1), 1)


def test_a_label_with_too_few_cells_waits(refitted):
    assert MIN_CELLS_PER_LABEL > 1
    assert refitted.classes == (*BETHESDA, "glandular")


def test_it_keeps_the_grades_that_the_lab_never_labelled(starter, refitted):
    high = starter.memory[starter.memory.held_out & (starter.memory.labels == "HSIL")].features
    before, after = (np.isin(model.predict(high).labels, HIGH_GRADE).mean() for model in (starter, refitted))
    assert after > before - 0.05


def test_a_lab_that_labels_only_low_grade_cells_lowers_no_cell_s_grade(starter):
    unseen = starter.memory[starter.memory.held_out]
    high, normal = (unseen[unseen.labels == label].features for label in ("HSIL", "NILM"))
    taught = refit(
        starter, np.vstack([high[:40], normal[:40]]), ["LSIL"] * 40 + ["NILM"] * 40, list("abcd") * 20
    )
    before, after = (model.predict(high[40:]).labels for model in (starter, taught))
    assert np.isin(before, HIGH_GRADE).sum() > 30
    assert not (np.isin(before, HIGH_GRADE) & np.isin(after, ("ASC-US", "LSIL"))).any()


def test_what_readers_mark_as_not_a_cell_stops_being_flagged(starter, tmp_path):
    unseen = starter.memory[starter.memory.held_out]
    lesions = unseen[unseen.labels == "HSIL"].features
    debris = lesions.astype(np.float32)
    colour = BLOCK_OF_COLUMN == "colour"
    debris[:, colour] += 3.5 * starter.classifier.basis.deviation[colour]
    taught = refit(starter, debris[:60], [NOT_A_CELL] * 60, list("abcdef") * 10).save(tmp_path)
    assert taught.classes == BETHESDA
    assert np.mean(starter.predict(debris[60:]).labels != "NILM") > 0.8
    assert np.mean(taught.predict(debris[60:]).labels != "NILM") < 0.2
    assert np.mean(taught.predict(lesions[60:]).labels != "NILM") > 0.95


def test_stored_features_stay_valid_and_the_memory_stays_the_starters(starter, refitted):
    assert refitted.feature_space == starter.feature_space
    assert refitted.name != starter.name
    assert len(refitted.memory) == len(starter.memory)


def test_too_few_cells_are_refused_with_the_count(starter, lab):
    with pytest.raises(TooLittleData, match="at least 20 reviewed cells, and has 5"):
        refit(starter, lab[0][:30], ["NILM"] * 5 + [NOT_A_CELL] * 15 + ["trichomonas"] * 10, ["one"] * 30)
