"""The numbers that turn a specimen's cells into its score and suggestion."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Rule:
    """`diagnosis.decision.bags` applies a rule, and `diagnosis.cases.thresholds` learns one."""

    tops: tuple[int, ...]  # The score reads the mean chance of this many of the worst cells.
    weights: tuple[float, ...]  # For each of those means, the cells' summed odds, and the normal count.
    clear: float  # Below these log odds a specimen is NILM.
    flag: float  # From these log odds it is abnormal. In between, it needs a reader.
    high_grade_cost: float  # A missed high-grade cell costs this many low-grade ones.
    detector_bias: float  # The detector errs towards yes, so these log odds come off its cell probability.
    sure: float  # One cell with these log odds rules out NILM, even among many or if it may be debris.
    flagged_share: float  # So does this share of flagged cells.
    well_supported: float  # A cell names the specimen's grade from this chance.
    clearly_supported: float  # From this chance, a lone high-grade cell among low-grade ones gives ASC-H.
    unfamiliar_share: float  # An image with this share of cells unlike any in training is not NILM.
    faintly_supported: float = 0.0  # Below this chance, cells that lean high grade give ASC-US, not ASC-H.
    # A slide's cell is cleared below these log odds of the backbones. None gives every cell the full method.
    first_stage: float | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Rule":
        return replace(cls(**stored), tops=tuple(stored["tops"]), weights=tuple(stored["weights"]))
