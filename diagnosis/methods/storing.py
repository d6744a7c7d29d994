"""Saves a fitted part as one .npz file of plain arrays, with its settings as JSON inside. No pickle."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from diagnosis.methods.parts import pipeline
from diagnosis.results import Array

FORMAT = 2
CONTENTS = "contents"
# A file can name only these classes. It holds no module's name, so a class can move.
CLASSES = {
    "sklearn.preprocessing": "StandardScaler",
    ".parts": "GroupedPipeline",
    ".classifiers": "NaiveBayes Svm Forest FuzzyKnn",
    ".extractors": "Texture Joined",
    ".scorer": "Scorer",
    ".tuning": "TunedNetwork FocalNetwork",
    ".cascade_forest.cascade": "Cascade",
    ".cascade_forest.resnet": "SegmentedResNet",
    ".deep_mlp.perceptron": "Perceptron Neighbours Tree",
    ".fusion_svm.blending": "Blend WideSvm",
    ".fusion_svm.frozen": "Frozen Regions",
    ".fusion_svm.paper": "Columns Components",
    ".fusion_svm.served": "StarterFeatures Refit",
    ".fusion_svm.shape_and_stain": "Morphometry",
    ".q_fuzzy.measurements": "Measurements",
    ".q_fuzzy.selection": "Swarm QuantumSwarm Sequential Relief",
}
MODULES = {name: module for module, names in CLASSES.items() for name in names.split()}


def save_part(part: BaseEstimator, path: Path) -> None:
    arrays: dict[str, Any] = {}
    contents = json.dumps({"format": FORMAT, "part": _packed(part, arrays)})
    arrays[CONTENTS] = np.array(contents.encode())
    np.savez(path, **arrays)


def load_part(path: Path) -> Any:
    with np.load(path) as arrays:
        contents = json.loads(arrays[CONTENTS].item())
        if contents["format"] > FORMAT:
            raise ValueError(f"{path} has format {contents['format']}, and needs a later release.")
        return _unpacked(contents["part"], arrays)


def _packed(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case BaseEstimator() if type(value).__name__ in MODULES:
            learnt = {name: each for name, each in vars(value).items() if name.endswith("_")}
            return {
                "part": [type(value).__name__],
                "settings": _packed(value.get_params(deep=False), arrays),
                "learnt": _packed(learnt, arrays),
            }
        case np.ndarray() if not value.dtype.hasobject:
            arrays[key := str(len(arrays))] = value
            return {"array": key}
        case np.generic():
            return value.item()
        case dict():
            return {"dict": {name: _packed(each, arrays) for name, each in value.items()}}
        case list():
            return [_packed(each, arrays) for each in value]
        case tuple():
            return {"tuple": _packed(list(value), arrays)}
        case None | str() | int() | float():
            return value
    raise TypeError(f"A {type(value).__name__} cannot be saved as plain data.")


def _unpacked(value: Any, arrays: Any) -> Any:
    match value:
        case {"part": [*_, name], "settings": settings, "learnt": learnt}:
            return _part(name, _unpacked(settings, arrays), _unpacked(learnt, arrays))
        case {"array": key}:
            return arrays[key]
        case {"dict": items}:
            return {name: _unpacked(each, arrays) for name, each in items.items()}
        case {"tuple": items}:
            return tuple(_unpacked(items, arrays))
        case list():
            return [_unpacked(each, arrays) for each in value]
    return value


def _part(name: str, settings: dict[str, Any], learnt: dict[str, Any]) -> BaseEstimator:
    # Format 1 had a pipeline and a scaler of its own, and called a selector's estimator its judge.
    if name == "Chain":
        steps = learnt or {f"{key}_": value for key, value in settings.items()}
        return pipeline(*steps["steps_"], steps["last_"])
    if name == "Standardise":
        name, learnt = "StandardScaler", learnt and {"mean_": learnt["mean_"], "scale_": learnt["deviation_"]}
    if name not in MODULES:
        raise ValueError(f"{name} is no part of a method.")
    settings = {key.replace("judge", "estimator"): value for key, value in settings.items()}
    part = getattr(import_module(MODULES[name], __package__), name)(**settings)
    vars(part).update(learnt)
    return part
