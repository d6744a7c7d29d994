"""Labelled features. A model keeps those it was fitted on, so that a refit needs no image of theirs."""

from dataclasses import dataclass, fields

import numpy as np

from diagnosis.results import Array


@dataclass(frozen=True)
class Examples:
    features: Array
    labels: Array
    groups: Array
    held_out: Array  # for calibration only: no network or SVM has been fitted on these

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array | slice) -> "Examples":
        return Examples(*(getattr(self, column.name)[rows] for column in fields(self)))

    def __add__(self, other: "Examples") -> "Examples":
        columns = [(getattr(self, column.name), getattr(other, column.name)) for column in fields(self)]
        return Examples(*(np.concatenate(pair) for pair in columns))
