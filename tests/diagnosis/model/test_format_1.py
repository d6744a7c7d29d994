"""The folders of release 1b6d600: its starter, and a lab's refit."""

import json

import numpy as np
import pytest

from diagnosis.model.folder import Model
from tests.released import released_starter, unpack


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    unpack(folder := tmp_path_factory.mktemp("released"))
    return sorted(manifest.parent for manifest in (folder / "data").rglob("model.json"))


def test_they_open_unchanged_and_are_saved_as_format_2(folders, tmp_path):
    starter = Model.load(released_starter(tmp_path / "starter"))
    cells = starter.memory.features[::20]
    assert (starter.rule.clear, starter.rule.flag, starter.rule.faintly_supported) == (-3.9139, -2.5145, 0)
    models = [Model.load(folder) for folder in folders]
    assert {"lab_cells" in model.card for model in models} == {True, False}
    for folder, model in zip(folders, models, strict=True):
        stored, saved = json.loads((folder / "model.json").read_text()), model.save(tmp_path / folder.name)
        assert (stored["format"], json.loads((saved.folder / "model.json").read_text())["format"]) == (1, 2)
        assert (saved.name, saved.rule, saved.card) == (model.name, starter.rule, stored["card"])
        assert all(
            getattr(saved.thresholds, name) == stored["thresholds"][name] for name in vars(saved.thresholds)
        )
        with np.load(folder / "arrays.npz") as arrays:
            np.testing.assert_array_equal(saved.classifier.forms, arrays["forms"])
        np.testing.assert_array_equal(saved.predict(cells).scores, model.classifier.scores(cells)[0])
    assert starter.name in {model.name for model in models}
