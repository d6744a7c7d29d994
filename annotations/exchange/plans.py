"""What an import will do with each mark of its files, and why."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from uuid import UUID

from django.db import models

from annotations.exchange.material import Marking
from annotations.models import Cell, Image
from annotations.review.labels import title
from diagnosis.results import Scale


class Outcome(models.TextChoices):
    """In the order in which a preview lists them."""

    CHANGED = "changed"
    STALE = "stale"
    SKIPPED = "skipped"
    NEW = "new"
    UNCHANGED = "unchanged"


@dataclass(eq=False)
class NewImage:
    path: PurePosixPath
    sha256: str
    subject: UUID
    split: str
    scale: Scale | None

    @property
    def microns_per_pixel(self) -> float | None:
        return self.scale.microns_per_pixel if self.scale else None


@dataclass(eq=False)
class Line:
    path: PurePosixPath
    marking: Marking  # In the frame of `target`, which differs from the file's for a crop.
    target: Image | NewImage | None
    cell: Cell | None = None
    outcome: Outcome = Outcome.NEW
    reason: str = ""
    was: str = ""
    revision: int = 0  # The cell's, when the plan was made.

    def __str__(self) -> str:
        mark = f"{self.path}, {self.place}, {title(self.marking.label)}"
        return f"{self.outcome.label}: {mark}. {self.reason}".strip()

    @property
    def image(self) -> Image | None:
        return self.target if isinstance(self.target, Image) else None

    @property
    def place(self) -> str:
        shape, x, y = self.marking.shape, self.marking.x, self.marking.y
        return "whole image" if shape == Cell.Shape.IMAGE else f"{shape} at ({x}, {y})"

    @property
    def writes(self) -> bool:
        return self.outcome in (Outcome.NEW, Outcome.CHANGED)

    def decide(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


@dataclass
class Plan:
    lines: list[Line] = field(default_factory=list)
    new_images: list[NewImage] = field(default_factory=list)
    new_labels: dict[str, bool] = field(default_factory=dict)  # Whether each is abnormal.
    unknown_columns: list[str] = field(default_factory=list)
    unused_files: list[str] = field(default_factory=list)
    unlabelled: int = 0  # Lines, and outlines that had no class. They were passed over.
    applied: bool = False

    def __str__(self) -> str:
        counts = self.counts
        text = f"New images: {self.images}. New labels: {counts['new']}. Already here: {self.already_here}."
        rarer = {
            "Changed": counts["changed"],
            "Stale, and left as they are": counts["stale"],
            "Skipped": counts["skipped"],
            "Passed over, as lines or for lack of a class": self.unlabelled,
        }
        return " ".join([text, *(f"{name}: {count}." for name, count in rarer.items() if count)])

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(line.outcome for line in self.lines)
        return {outcome.value: counted[outcome] for outcome in Outcome}

    @property
    def images(self) -> int:
        return len(self.new_images)

    @property
    def labels(self) -> int:
        return sum(line.writes for line in self.lines)

    @property
    def already_here(self) -> int:
        return self.counts["unchanged"]

    @property
    def notes(self) -> list[str]:
        lists = {
            "These columns are not known, and are left out": self.unknown_columns,
            "These files have no labels or are not understood, and are left out": self.unused_files,
            "These labels are added to the lab's": list(self.new_labels),
        }
        return [f"{what}: {_some(names)}." for what, names in lists.items() if names]

    @property
    def fingerprint(self) -> str:
        """Two plans that have the same one write the same things over the same reviews."""
        writes = [
            (line.path, line.marking, line.image, line.cell, line.revision)
            for line in self.lines
            if line.writes
        ]
        whole = (writes, self.new_images, self.new_labels, self.unknown_columns, self.counts)
        return hashlib.sha256(repr(whole).encode()).hexdigest()[:16]


def _some(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
