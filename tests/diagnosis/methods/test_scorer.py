"""What a served method does where it knows too little."""

import numpy as np
import pytest

from diagnosis.labels import BETHESDA
from diagnosis.methods.classifiers import FuzzyKnn
from diagnosis.methods.parts import quietly
from diagnosis.methods.scorer import Scorer
from diagnosis.model.classifier import GRADES
from diagnosis.model.examples import Examples
from diagnosis.model.fitting import PREVALENCE

PLACES = {"NILM": 0, "LSIL": 10, "HSIL": 20, "abnormal": 30, "Candida": 40}


def fitted(labels, places=PLACES, own=(), groups=None):
    labels, rows = np.repeat(labels, 30), np.arange(30 * len(labels))
    groups = rows % 3 if groups is None else groups
    centres = np.array([places[label] for label in labels]) if isinstance(places, dict) else places
    features = (centres + np.random.default_rng(0).normal(size=len(rows)))[:, None]
    examples = Examples(features, labels, groups, np.ones(len(rows), bool))
    return Scorer(FuzzyKnn(), own).fit(examples, groups % 3, np.ones(len(rows)), 0.2, quietly)


def scored(scorer, place, default_says):
    default = np.where(np.array(BETHESDA) == default_says, 0.95, 0.01)[None]
    (scores,), (abnormal,) = scorer.scores(np.array([[place]]), default, 1 - default[:, 0])
    assert scores.sum() == pytest.approx(1)
    return (*BETHESDA, *scorer.own_labels)[scores.argmax()], abnormal


@pytest.mark.parametrize("grade", GRADES)
def test_without_high_grade_cells_it_never_clears_or_downgrades_what_the_default_flags(grade):
    scorer = fitted(["NILM", "LSIL"])
    assert "HSIL" in scorer.unlearnt_
    assert [scored(scorer, place, grade)[0] for place in (0, 10)] == [grade, grade]
    assert scored(scorer, 10, "NILM")[1] > 0.9


def test_it_overrules_the_default_only_on_grades_that_it_has_learnt():
    scorer = fitted(["NILM", "LSIL", "HSIL"])
    assert scorer.unlearnt_ == ["ASC-US", "ASC-H", "SCC"]
    assert [scored(scorer, 0, grade)[0] for grade in GRADES] == ["ASC-US", "NILM", "ASC-H", "NILM", "SCC"]
    assert scored(scorer, 20, "LSIL")[0] == "HSIL"


def test_high_grade_is_not_learnt_from_one_patient_or_while_unseen_cells_are_missed():
    one_patient = np.where(np.arange(90) < 60, np.arange(90) % 3, 4)
    assert "HSIL" in fitted(["NILM", "LSIL", "HSIL"], groups=one_patient).unlearnt_
    assert "HSIL" in fitted(["NILM"] * 9 + ["LSIL", "HSIL"], PLACES | {"HSIL": 0}).unlearnt_


def test_a_method_that_is_wrong_about_unseen_patients_clears_nobody():
    patients = np.arange(180) // 30  # each lies next to one of the other kind
    scorer = fitted(["NILM", "LSIL", "NILM", "LSIL", "NILM", "LSIL"], 10.0 * patients, groups=patients)
    assert [scored(scorer, place, "NILM")[1] for place in (0, 10)] == pytest.approx([PREVALENCE] * 2)


def test_ungraded_cells_take_the_defaults_grade_and_a_labs_own_label_is_learnt():
    scorer = fitted(list(PLACES), own=("Candida",))
    assert scored(scorer, 30, "LSIL")[0] == "LSIL"
    assert [scored(scorer, place, "NILM")[0] for place in (0, 40)] == ["NILM", "Candida"]
