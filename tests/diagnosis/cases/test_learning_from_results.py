from dataclasses import replace

import numpy as np
import pytest

from diagnosis.cases.known import decide
from diagnosis.cases.learning import learn_from_results
from diagnosis.evaluation.validation import validate
from diagnosis.labels import HIGH_GRADE
from diagnosis.model.refit import refit
from tests.archives import lab_cases, mixed

TEACHING, PROVING = lab_cases(mixed()), lab_cases(mixed(), seed=1)


@pytest.fixture(scope="module")
def taught(starter, tmp_path_factory):
    return learn_from_results(starter, TEACHING).save(tmp_path_factory.mktemp("taught"))


def test_results_alone_teach_it_to_clear_normal_cases_and_to_miss_no_more(starter, taught):
    before, after = (validate(model, PROVING) for model in (starter, taught))
    assert (before["normal_cleared"], before["normal_flagged"]) == (0, 1)
    assert after["normal_cleared"] >= 0.75 and after["normal_flagged"] <= 0.2
    assert after["abnormal_called_nilm"] == 0 and after["sparse_called_nilm"] <= 0.1
    assert taught.name != starter.name and taught.feature_space == starter.feature_space


def test_learning_again_starts_afresh(taught):
    assert learn_from_results(taught, TEACHING).name == taught.name


def test_a_lower_miss_rate_lowers_the_threshold_and_changes_the_name(starter, taught):
    wary = learn_from_results(starter, TEACHING, miss_rate=0.01)
    assert wary.rule.clear == dict(taught.card["results"]["clear_by_miss_rate"])[0.01] < taught.rule.clear
    assert wary.name != taught.name


@pytest.mark.parametrize(
    ("results", "note"),
    [
        (mixed(0, 0, 30), "needs 6 more abnormal cases"),
        (mixed(3, 2, 30), "needs 1 more abnormal case,"),
        (mixed(5, 5, 2), "needs 4 more negative cases"),
        (["unsatisfactory"] * 20, "6 more abnormal cases and 6 more negative"),
    ],
)
def test_too_few_cases_change_nothing_and_it_says_how_many_are_missing(starter, taught, results, note):
    model = learn_from_results(taught, lab_cases(results, fields=1))
    assert model.name == starter.name and note in model.card["results"]["note"]


def test_one_patient_s_many_cases_count_once(starter):
    cases = [replace(case, patient="one") if case.is_abnormal else case for case in TEACHING]
    assert "5 more abnormal" in learn_from_results(starter, cases).card["results"]["note"]


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_results_change_nothing(starter, seed):
    results = np.random.default_rng(seed).permutation([case.result for case in TEACHING]).tolist()
    model = learn_from_results(
        starter, [replace(c, result=r) for c, r in zip(TEACHING, results, strict=True)]
    )
    assert model.name == starter.name and "belongs to its case" in model.card["results"]["note"]


def test_with_no_high_grade_case_no_high_grade_cell_loses_its_grade(starter):
    model = learn_from_results(starter, lab_cases(mixed(high=0, low=8)))
    features = np.vstack([image.features for case in PROVING for image in case.images])
    before, after = (np.isin(each.predict(features).labels, HIGH_GRADE) for each in (starter, model))
    assert model.correction and "No case is high grade" in model.card["results"]["note"]
    assert before.sum() > 100 and after[before].all()


def test_a_reader_s_label_outranks_the_case_s_result(starter, taught):
    def marked(case):
        """The debris of the negative cases is said to be HSIL."""
        images = [replace(image, labels={0: "HSIL", 1: "HSIL"}) for image in case.images]
        return case if case.is_abnormal else replace(case, images=images)

    model = learn_from_results(starter, map(marked, TEACHING))
    debris = np.vstack([image.features[:2] for image in PROVING[-1].images])
    assert taught.predict(debris).abnormal.mean() < 0.3 < 0.7 < model.predict(debris).abnormal.mean()


def test_patients_whose_cells_taught_the_model_set_thresholds_only_through_a_fold_without_them(starter):
    lesions = [case for case in TEACHING if case.is_abnormal]
    patients = [case.patient for case in lesions]
    rows = np.vstack([case.images[0].features[:6] for case in lesions])
    model = refit(
        starter, rows, [case.result for case in lesions for _ in range(6)], np.repeat(patients, 6).tolist()
    )
    assert set(model.out_of_fold) == set(patients)
    unseen = [
        model.out_of_fold[patient].scores(rows[6 * n : 6 * n + 6])[1] for n, patient in enumerate(patients)
    ]
    assert np.mean(unseen) < model.classifier.scores(rows)[1].mean()
    assert learn_from_results(model, TEACHING).correction
    assert not learn_from_results(starter, TEACHING, seen=patients).correction


def test_a_whole_slide_teaches_as_one_image(starter):
    def as_slide(case):
        columns = (
            np.concatenate([getattr(i, name) for i in case.images] * 15)
            for name in ("features", "cell_probability", "points")
        )
        return replace(case, images=[type(case.images[0])(*columns)])

    model = learn_from_results(starter, map(as_slide, TEACHING))
    said = [decide(model, as_slide(case))[0].suggestion for case in (PROVING[0], PROVING[-1])]
    assert said[0] in HIGH_GRADE and said[1] in ("NILM", None)


def test_the_study_counts_what_the_model_said(taught):
    lesion, normal = PROVING[0], PROVING[-1]
    cases = [
        replace(
            lesion, has_marked_lesion=True, images=[replace(i, labels={0: "HSIL"}) for i in lesion.images]
        ),
        replace(normal, name="missed", patient="a", result="AGC", has_marked_lesion=True),
        replace(normal, name="scant", patient="b", result="unsatisfactory"),
        replace(normal, patient="c", unjudged=1),
        replace(normal, patient="d", images=[]),
        normal,
    ]
    figures = validate(taught, cases)
    assert figures["misses"] == ["missed", "scant"]
    counted = ("sensitivity", "high_grade_sensitivity", "normal_cleared", "lesion_on_first_screen")
    assert [figures["counts"][name] for name in counted] == [[1, 2], [1, 2], [1, 3], [1, 2]]
    assert {row["label"]: row["counts"][:2] for row in figures["confusion"]["rows"]}["NILM"] == [1, 2]
    assert figures["curve"][-1] == [1, 1]


@pytest.mark.parametrize(
    ("count", "bound", "words"), [(9, 0.2831, "29 in 100"), (59, 0.0495, "5 in 100 such")]
)
def test_the_bound_on_the_miss_rate_is_given_in_words(starter, count, bound, words):
    figures = validate(starter, [replace(PROVING[0], patient=str(number)) for number in range(count)])
    assert figures["miss_rate_bound"] == bound == pytest.approx(1 - 0.05 ** (1 / count), abs=1e-4)
    assert words in figures["in_words"] and figures["normal_cleared"] is None
    assert figures["intervals"]["sensitivity"][0] < 0.95
