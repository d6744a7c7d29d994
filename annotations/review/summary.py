"""What a case's images add up to, for its place in the worklist."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from annotations.models import Analysis, Cell, Image
from annotations.review.labels import abnormal_labels, gravest
from diagnosis.decision.bags import merged
from diagnosis.decision.suggestion import Conclusion, conclude, conclude_case
from diagnosis.labels import HIGH_GRADE
from diagnosis.model.rule import Rule
from diagnosis.results import Bag

UNJUDGED_RANK = 0.5


@dataclass(frozen=True)
class Summary:
    rank: float  # The case's score, 0 to 1. It is above 1 once a reader has seen an abnormal cell.
    abnormal: float | None
    suggestion: str | None
    reason: str | None
    validated: bool  # Every model that read it has a signed study.
    confirmed: str | None  # The gravest abnormal label that a reader gave.
    images: int
    queued: int
    unassessed: int  # Images that the model has failed on, or could not judge.


def summarise(images: QuerySet[Image], refused: int = 0) -> Summary:
    """A file that was `refused`, or an image that is held, counts as one that could not be judged."""
    shown = images.filter(held=False)
    columns = (
        "status",
        "suggestion",
        "abnormal",
        "reason",
        "bag",
        "model",
        "model__rule",
        "model__validated",
    )
    rows = [
        dict(zip(columns, row, strict=True))
        for row in shown.values_list(*(f"analysis__{column}" for column in columns))
    ]
    assessed = [row for row in rows if row["status"] == Analysis.Status.ASSESSED]
    queued = sum(row["status"] in (None, Analysis.Status.QUEUED) for row in rows)
    left_out = refused + images.filter(held=True).count()
    conclusion = conclude_case(list(_conclusions(assessed)), len(rows) - len(assessed) + left_out)
    in_doubt = sum(not (row["bag"] or row["suggestion"]) for row in assessed)
    unassessed = len(rows) - len(assessed) - queued + in_doubt

    abnormal_names = abnormal_labels()
    labelled = Cell.objects.touched().filter(image__in=shown, worst_label__in=abnormal_names)
    confirmed = gravest(labelled.values_list("worst_label", flat=True).distinct(), abnormal_names)
    rank = conclusion.abnormal or 0.0
    withheld = any(row["bag"]["withheld"] or row["bag"]["unknown"] for row in assessed if row["bag"])
    if unassessed or left_out or (withheld and not conclusion.suggestion):
        rank = max(rank, UNJUDGED_RANK)  # What cannot be judged must not sink among the normal.
    if confirmed:
        rank += 2 if confirmed in HIGH_GRADE else 1
    return Summary(
        rank=rank,
        abnormal=conclusion.abnormal,
        suggestion=conclusion.suggestion,
        reason=conclusion.reason if rows else None,
        validated=bool(assessed) and all(row["model__validated"] for row in assessed),
        confirmed=confirmed or None,
        images=len(rows),
        queued=queued,
        unassessed=unassessed,
    )


def _conclusions(assessed: list[dict[str, Any]]) -> Iterator[Conclusion]:
    """The cells of the images that one model read are judged together."""
    by_model = defaultdict(list)
    for row in assessed:
        if row["bag"] and row["model__rule"]:
            by_model[row["model"]].append(row)
        else:
            yield Conclusion(row["abnormal"], row["suggestion"] or None, row["reason"])
    for rows in by_model.values():
        rule = Rule.from_json(rows[0]["model__rule"])
        yield conclude(merged([Bag.from_json(row["bag"]) for row in rows], rule), rule)
