import json
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from diagnosis import methods
from diagnosis.methods.classifiers import Forest, FuzzyKnn, NaiveBayes, Svm
from diagnosis.methods.folds import assign_folds
from diagnosis.methods.parts import Part
from diagnosis.methods.storing import MODULES, load_part, save_part

FEATURES, KINDS = make_classification(300, 8, n_informative=5, n_classes=3, random_state=0)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Forest(7), RandomForestClassifier(7, random_state=0)),
        (Forest(7, completely_random=True), ExtraTreesClassifier(7, max_features=1, random_state=0)),
        (NaiveBayes(), GaussianNB()),
    ],
)
def test_saved_arrays_score_as_scikit_learn_does(ours, theirs, tmp_path):
    save_part(ours.fit(FEATURES[:200], KINDS[:200]), tmp_path / "part.npz")
    expected = theirs.fit(FEATURES[:200], KINDS[:200]).predict_proba(FEATURES)
    np.testing.assert_allclose(load_part(tmp_path / "part.npz").predict_proba(FEATURES), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "settings"), [("gaussian", {}), ("cubic", {"kernel": "poly", "coef0": 1})]
)
def test_the_svm_calls_as_scikit_learns_does(kernel, settings):
    ours = Svm(kernel).fit(FEATURES[:200], KINDS[:200])
    theirs = SVC(gamma=ours.gamma_, **settings).fit(FEATURES[:200], KINDS[:200])
    assert np.mean(ours.predict(FEATURES) == theirs.predict(FEATURES)) > 0.97


def test_folds_keep_groups_whole_and_spread_a_rare_class():
    groups = np.arange(120) // 10
    labels = np.where(groups < 3, "rare", "common")
    folds = assign_folds(labels, groups, 3, seed=0)
    assert len(set(zip(groups, folds, strict=True))) == 12
    assert sorted(folds[:30:10]) == [0, 1, 2]


def test_only_plain_data_is_saved_and_only_parts_of_this_format_are_loaded(tmp_path):
    part, path = FuzzyKnn(), tmp_path / "part.npz"
    part.fitted_ = GaussianNB()
    with pytest.raises(TypeError, match="GaussianNB"):
        save_part(part, path)
    other = {"part": ["storing", "Path"], "settings": {"dict": {}}, "learnt": {"dict": {}}}
    for number, message in ((1, "no part of a method"), (3, "format 3")):
        np.savez(path, contents=json.dumps({"format": number, "part": other}).encode())
        with pytest.raises(ValueError, match=message):
            load_part(path)


def test_an_unknown_method_or_option_is_refused_with_the_choices():
    for name, options, message in [
        ("q", {}, "Choose from fusion-svm"),
        ("q-fuzzy", {"kernel": "cubic"}, "It has selector"),
        ("q-fuzzy", {"selector": "best"}, "one of qpso"),
    ]:
        with pytest.raises(ValueError, match=message):
            methods.build(name, **options)


def test_every_part_can_be_saved():
    for module in pkgutil.walk_packages(methods.__path__, "diagnosis.methods."):
        import_module(module.name)

    def kinds(base):
        return {name for kind in base.__subclasses__() for name in (kind.__name__, *kinds(kind))}

    abstract = {"FeatureExtractor", "MaskMeasurements", "Step", "Estimator", "Selector"}
    assert kinds(Part) - abstract == MODULES.keys() - {"StandardScaler"}


def test_a_pipeline_of_format_1_scores_and_refits(tmp_path):
    def part(module, name, settings, **learnt):
        return {"part": [module, name], "settings": {"dict": settings}, "learnt": {"dict": learnt}}

    arrays = {"mean_": FEATURES.mean(0), "deviation_": FEATURES.std(0), "chosen_": np.arange(8) < 5}
    chosen = StandardScaler().fit_transform(FEATURES)[:, :5]
    knn = FuzzyKnn().fit(chosen[:200], KINDS[:200])
    arrays |= {name: getattr(knn, name) for name in ("classes_", "kinds_", "points_")}

    def chain(stored):
        last = part("classifiers", "FuzzyKnn", {}, **stored("classes_", "kinds_", "points_"))
        swarm = {"judge": part("classifiers", "FuzzyKnn", {}), "rounds": 2}
        scaler = part("steps", "Standardise", {}, **stored("mean_", "deviation_"))
        return [scaler, part("selection", "QuantumSwarm", swarm, **stored("chosen_"))], last

    (steps, last), fitted = chain(lambda *_: {}), chain(lambda *names: {n: {"array": n} for n in names})
    whole = part("steps", "Chain", {"steps": steps, "last": last}, steps_=fitted[0], last_=fitted[1])
    np.savez(tmp_path / "old.npz", contents=json.dumps({"format": 1, "part": whole}).encode(), **arrays)

    loaded = load_part(tmp_path / "old.npz")
    np.testing.assert_allclose(
        loaded.predict_proba(FEATURES[200:]), knn.predict_proba(chosen[200:]), atol=1e-6
    )
    assert (
        np.mean(clone(loaded).fit(FEATURES[:200], KINDS[:200]).predict(FEATURES[200:]) == KINDS[200:]) > 0.5
    )
