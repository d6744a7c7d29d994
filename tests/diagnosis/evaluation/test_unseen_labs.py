"""Scoring a lab that the model has not seen, before and after its results."""

from types import SimpleNamespace

from diagnosis.cases.known import decide
from diagnosis.evaluation import adapting, protocols
from diagnosis.evaluation.metrics import auc
from diagnosis.progress import quietly
from tests.archives import lab_cases, mixed


def test_each_lab_is_scored_with_no_scale_by_a_model_that_did_without_it(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(protocols, "readable", lambda specimens, progress: (specimens, []))
    monkeypatch.setattr(protocols, "read_training_sets", lambda folder: [SimpleNamespace(source="cric")])
    monkeypatch.setattr("diagnosis.training.recipe.train_model", lambda *_, left_out, **how: left_out)
    monkeypatch.setattr(
        protocols, "evaluate_model", lambda model, path, _, tell_scale: {"seen": (model, tell_scale)}
    )
    rows = protocols.evaluate_labs(real_data, tmp_path, quietly, effort=1)
    assert {row["dataset"]: row["seen"] for row in rows} == {
        "mendeley-lbc": ("", False),
        "sipakmed-marked-fields": ("sipakmed", False),
        "sipakmed": ("sipakmed", False),
        "herlev": ("herlev", False),
        "cric": ("cric", False),
    }


def test_the_auc_after_results_is_of_fields_that_taught_nothing(starter, monkeypatch):
    cases, taught = lab_cases(mixed(14, 14, 28), fields=1), []
    outcomes = [
        SimpleNamespace(
            specimen=SimpleNamespace(name=case.name, group=case.patient),
            marks=[case.result],
            assessment=SimpleNamespace(cells=case.images[0], bag=True),
        )
        for case in cases
    ]
    monkeypatch.setattr(adapting.ImageCells, "of", lambda cells, bag: cells)
    assert adapting.auc_after_results(starter, outcomes, quietly) is None  # Too few would be left.

    monkeypatch.setattr(adapting, "RESULTS", 40)
    monkeypatch.setattr(adapting, "SPLITS", 1)
    monkeypatch.setattr(adapting, "learn_from_results", lambda model, known: taught.extend(known) or model)
    found = adapting.auc_after_results(starter, outcomes, quietly)
    rest = [case for case in cases if case.name not in {each.name for each in taught}]
    scores = [decide(starter, case)[0].abnormal for case in rest]
    assert len(rest) == 16 and found == round(auc([case.is_abnormal for case in rest], scores), 3)
