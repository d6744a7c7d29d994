"""Saves a fitted part as one .npz file of plain arrays, with its settings as JSON inside. No pickle."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from diagnosis.methods.parts import Part
from diagnosis.results import Array

FORMAT = 1
CONTENTS = "contents"


def save_part(part: Part, path: Path) -> None:
    arrays: dict[str, Any] = {}
    contents = json.dumps({"format": FORMAT, "part": _packed(part, arrays)})
    arrays[CONTENTS] = np.array(contents.encode())
    np.savez(path, **arrays)


def load_part(path: Path) -> Any:
    with np.load(path) as arrays:
        contents = json.loads(arrays[CONTENTS].item())
        if contents["format"] != FORMAT:
            raise ValueError(f"{path} has format {contents['format']}; only {FORMAT} is read.")
        return _unpacked(contents["part"], arrays)


def _packed(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case Part():
            learnt = {name: each for name, each in vars(value).items() if name.endswith("_")}
            return {
                "part": [type(value).__module__.removeprefix(f"{__package__}."), type(value).__name__],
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
        case {"part": [module, name], "settings": settings, "learnt": learnt}:
            kind = getattr(import_module(f"{__package__}.{module}"), name, None)
            if not (isinstance(kind, type) and issubclass(kind, Part)):
                raise ValueError(f"{module}.{name} is no part of a method.")
            part = kind(**_unpacked(settings, arrays))
            for attribute, each in _unpacked(learnt, arrays).items():
                setattr(part, attribute, each)
            return part
        case {"array": key}:
            return arrays[key]
        case {"dict": items}:
            return {name: _unpacked(each, arrays) for name, each in items.items()}
        case {"tuple": items}:
            return tuple(_unpacked(items, arrays))
        case list():
            return [_unpacked(each, arrays) for each in value]
    return value
