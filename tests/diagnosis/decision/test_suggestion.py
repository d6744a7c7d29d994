from dataclasses import replace

import numpy as np
import pytest

from diagnosis.decision.suggestion import conclude
from diagnosis.labels import BETHESDA
from diagnosis.model.folder import Predictions


@pytest.fixture
def image_of(starter):
    def build(*runs, novelty=0.5, is_crop=False, cell_probability=0.999):
        cells = [(label, abnormal) for label, abnormal, count in runs for _ in range(count)]
        labels, abnormal = map(np.array, zip(*cells, strict=True))
        scores = np.zeros((len(cells), len(BETHESDA)))
        scores[:, 0] = 1 - abnormal
        scores[np.arange(len(cells)), [max(1, (*BETHESDA, label).index(label) % 6) for label in labels]] = (
            abnormal
        )
        novelties = np.full(len(cells), novelty)
        predictions = Predictions(scores, abnormal, labels, novelties > 1, novelties)
        return conclude(predictions, np.full(len(cells), cell_probability), starter.thresholds, is_crop)

    return build


def test_one_clear_hsil_cell_among_a_thousand_comes_first(image_of):
    needle = image_of(("HSIL", 0.99, 1), ("NILM", 0.01, 1000))
    assert needle.suggestion == "HSIL"
    assert needle.abnormal > image_of(("ASC-US", 0.6, 2), ("NILM", 0.01, 20)).abnormal


def test_one_borderline_cell_among_many_does_not_flag_the_image(image_of, starter):
    assert image_of(("ASC-US", starter.thresholds.flag, 1), ("NILM", 0.01, 60)).suggestion == "NILM"


@pytest.mark.parametrize(
    "cells", [[("HSIL", 0.52, 1), ("NILM", 0.01, 20)], [("ASC-US", 0.2, 2), ("NILM", 0.01, 1)]]
)
def test_flagged_cells_that_may_be_debris_still_rule_out_nilm(image_of, cells):
    result = image_of(*cells, cell_probability=0.6)
    assert result.suggestion is None
    assert "may be debris" in result.reason


def test_the_worst_credible_grade_is_suggested_not_the_commonest(image_of):
    assert image_of(("LSIL", 0.98, 12), ("HSIL", 0.9, 1), ("SCC", 0.3, 1)).suggestion == "HSIL"


def test_a_cell_that_is_clearly_abnormal_is_never_outweighed(image_of):
    assert image_of(("ASC-US", 0.85, 1), ("NILM", 0.001, 500)).suggestion == "ASC-US"


def test_a_doubtful_high_grade_cell_is_called_atypical_not_carcinoma(image_of):
    assert image_of(("SCC", 0.55, 6), ("NILM", 0.01, 20)).suggestion == "ASC-H"


def test_unfamiliar_cells_get_no_nilm_but_can_still_be_flagged(image_of):
    strange = image_of(("NILM", 0.01, 20), novelty=2)
    assert strange.suggestion is None
    assert "unlike" in strange.reason
    assert image_of(("HSIL", 0.99, 20), novelty=2).suggestion == "HSIL"


def test_a_labs_own_label_rules_out_nilm(image_of):
    assert image_of(("glandular", 0.01, 1), ("NILM", 0.01, 20)).suggestion is None


def test_a_flagged_crop_is_never_nilm(image_of, starter):
    assert image_of(("LSIL", starter.thresholds.flag, 1), is_crop=True).suggestion == "LSIL"


def test_a_cell_unlike_any_in_training_is_uncertain(starter):
    unseen = starter.memory[starter.memory.held_out].features.astype(np.float32)
    assert (starter.predict(unseen).novelty > 1).mean() < 0.02
    basis = starter.classifier.basis
    alien = basis.mean + 4 * basis.deviation * np.sign(basis.axes[:, 4:9].T)
    assert starter.predict(alien).uncertain.all()


def test_a_flagged_cell_is_never_labelled_normal(starter):
    wary = replace(starter, thresholds=replace(starter.thresholds, flag=0.02))
    predictions = wary.predict(starter.memory.features[:500])
    assert (predictions.labels[predictions.abnormal >= 0.02] != "NILM").all()
    assert ((predictions.labels != "NILM") & (predictions.scores.argmax(axis=1) == 0)).any()


def test_a_likely_speck_of_debris_counts_for_less_than_a_cell(image_of):
    speck, cell = (
        image_of(("HSIL", 0.9, 1), ("NILM", 0.01, 20), cell_probability=cell_probability)
        for cell_probability in (0.5, 0.999)
    )
    assert (speck.suggestion, cell.suggestion) == (None, "HSIL")
