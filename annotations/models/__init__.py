"""The records. People appear only as numbers (`reader`), and patients only as opaque keys (`subject`)."""

from annotations.models.cells import Cell, LabLabel, Prediction, Review
from annotations.models.images import Analysis, Image, Slide
from annotations.models.learning import (
    FoundCells,
    MergedSubject,
    ModelVersion,
    OptOut,
    Promotion,
    Snapshot,
    SnapshotCase,
    SnapshotCell,
    Study,
    Subject,
    Traineeship,
    TrainingRun,
)
from annotations.models.regions import Region

__all__ = [
    "Analysis",
    "Cell",
    "FoundCells",
    "Image",
    "LabLabel",
    "MergedSubject",
    "ModelVersion",
    "OptOut",
    "Prediction",
    "Promotion",
    "Region",
    "Review",
    "Slide",
    "Snapshot",
    "SnapshotCase",
    "SnapshotCell",
    "Study",
    "Subject",
    "Traineeship",
    "TrainingRun",
]
