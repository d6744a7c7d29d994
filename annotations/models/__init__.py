"""The records. People appear only as numbers (`reader`), and patients only as opaque keys (`subject`)."""

from annotations.models.cells import Cell, LabLabel, Prediction, Review
from annotations.models.images import Analysis, Image, Slide
from annotations.models.learning import ModelVersion, Promotion, Snapshot, SnapshotCell, Subject, TrainingRun
from annotations.models.regions import Region

__all__ = [
    "Analysis",
    "Cell",
    "Image",
    "LabLabel",
    "ModelVersion",
    "Prediction",
    "Promotion",
    "Region",
    "Review",
    "Slide",
    "Snapshot",
    "SnapshotCell",
    "Subject",
    "TrainingRun",
]
