"""Every costly step's arrays, kept under a name made of all that they depend on. So a run can resume."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from diagnosis.results import Array

FORMAT = 2  # raise it when a part's code changes what the same settings give


@dataclass(frozen=True)
class Cache:
    folder: Path

    def remember(
        self, name: str, depends_on: object, compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Array]:
        path = self.folder / f"{name}-{key_of([FORMAT, depends_on])}.npz"
        if not path.exists():
            arrays = compute()
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self.folder, suffix=".part", delete=False) as file:
                np.savez(file, **arrays)
            Path(file.name).replace(path)
        with np.load(path) as stored:
            return dict(stored)


def key_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:20]


def _plain(value: Any) -> object:
    # Not `repr`, which leaves out default settings and the middle of a long array.
    return (
        [type(value).__name__, value.get_params(deep=False)]
        if isinstance(value, BaseEstimator)
        else value.tolist()
    )
