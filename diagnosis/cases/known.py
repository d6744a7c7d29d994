"""A case as learning and validation see it: its images' cells as stored features, and its known result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from diagnosis.decision.bags import bag_of, merged
from diagnosis.decision.suggestion import Conclusion, conclude, conclude_case
from diagnosis.labels import ABNORMAL_RESULTS
from diagnosis.model.folder import Model, Predictions
from diagnosis.model.rule import Rule
from diagnosis.results import Array, Bag, CellFinding


@dataclass(frozen=True)
class ImageCells:
    """What the networks found in one image. Any model with the same networks can score it."""

    features: Array
    cell_probability: Array
    points: Array
    withheld: str = ""
    labels: dict[int, str] = field(default_factory=dict)  # What readers have said of some of these cells.

    @classmethod
    def of(cls, cells: Sequence[CellFinding], bag: Bag) -> "ImageCells":
        return cls(
            with_stand_ins([cell.features for cell in cells], [cell.abnormal for cell in cells]),
            np.array([cell.cell_probability for cell in cells]),
            np.array([(cell.x, cell.y) for cell in cells]),
            bag.withheld,
        )


def with_stand_ins(features: Sequence[Array], abnormal: Sequence[float]) -> Array:
    """A cell that a slide's first stage cleared has no features. It takes those of the cell that spoke for
    it, whose score it has."""
    own = np.flatnonzero([len(row) for row in features])
    own = own[np.argsort(np.take(abnormal, own), kind="stable")]
    twins = own[np.interp(abnormal, np.take(abnormal, own), np.arange(len(own))).round().astype(int)]
    return np.stack([row if len(row) else features[twin] for row, twin in zip(features, twins, strict=True)])


@dataclass(frozen=True)
class KnownCase:
    name: str
    patient: str
    result: str
    images: list[ImageCells]
    unjudged: int = 0  # Its files that gave no cells.
    has_marked_lesion: bool = False  # Whether a reader has labelled a cell abnormal, found or not.

    @property
    def is_abnormal(self) -> bool:
        return self.result in ABNORMAL_RESULTS


def decide(model: Model, case: KnownCase) -> tuple[Conclusion, list[Bag], list[Predictions]]:
    predictions = [model.predict(image.features) for image in case.images]
    bags = [
        bag_of(cells, image.cell_probability, model.rule, image.withheld)
        for cells, image in zip(predictions, case.images, strict=True)
    ]
    return conclude_bags(bags, case.unjudged, model.rule), bags, predictions


def conclude_bags(bags: Sequence[Bag], unjudged: int, rule: Rule) -> Conclusion:
    return conclude_case([conclude(merged(bags, rule), rule)] if bags else [], unjudged)
