import numpy as np
import pytest
from sklearn import metrics

from diagnosis.evaluation.metrics import summarise


@pytest.mark.parametrize("count", [2, 4])
def test_every_figure_agrees_with_scikit_learn(count):
    random = np.random.default_rng(count)
    truth = random.integers(count, size=200)
    scores = (np.eye(count)[truth] + 2 * random.random((200, count))).round(1)  # with ties
    scores /= scores.sum(axis=1, keepdims=True)
    calls, average = scores.argmax(axis=1), "binary" if count == 2 else "macro"
    found = summarise(list("abcd")[:count], truth, scores, np.arange(200) // 5)
    tables = metrics.multilabel_confusion_matrix(truth, calls)
    specificities = tables[:, 0, 0] / tables[:, 0].sum(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(truth, calls),
        "sensitivity": metrics.recall_score(truth, calls, average=average),
        "specificity": specificities[1] if count == 2 else specificities.mean(),
        "precision": metrics.precision_score(truth, calls, average=average),
        "f1": metrics.f1_score(truth, calls, average=average),
        "mcc": metrics.matthews_corrcoef(truth, calls),
        "kappa": metrics.cohen_kappa_score(truth, calls),
        "auc": metrics.roc_auc_score(truth, scores[:, 1] if count == 2 else scores, multi_class="ovr"),
        "one_against_rest_accuracy": tables.trace(axis1=1, axis2=2).mean() / 200,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert all(low < found[name] < high for name, (low, high) in found["intervals"].items())
    assert found["confusion"] == metrics.confusion_matrix(truth, calls).tolist()


def test_errors_that_come_from_one_group_widen_the_interval():
    truth = np.arange(400) % 2
    scores = np.eye(2)[np.where(np.arange(400) < 50, 1 - truth, truth)]
    by_group, by_cell = (
        np.ptp(summarise(["a", "b"], truth, scores, groups)["intervals"]["accuracy"])
        for groups in (np.arange(400) // 50, np.arange(400))
    )
    assert by_group > 4 * by_cell


def test_a_rare_class_that_is_always_missed_does_not_drop_out_of_the_interval():
    truth = np.array([0, 1] * 50 + [2])
    found = summarise(list("abc"), truth, np.eye(3)[truth % 2], np.arange(101))
    assert found["intervals"]["sensitivity"] == pytest.approx([2 / 3, 2 / 3], abs=1e-4)
