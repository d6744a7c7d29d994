"""What a case's images add up to, for its place in the worklist."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import QuerySet

from annotations.models import Analysis, Cell, Image
from annotations.review.labels import abnormal_labels, gravest
from diagnosis.labels import HIGH_GRADE, NORMAL

UNJUDGED_RANK = 0.5


@dataclass(frozen=True)
class Summary:
    rank: float  # the worst image's score, 0 to 1; above 1 once a reader has seen an abnormal cell
    abnormal: float | None
    suggestion: str | None  # the gravest; NILM only if it is every image's suggestion
    confirmed: str | None  # the gravest abnormal label that a reader gave
    images: int
    queued: int
    failed: int
    not_assessable: int
    no_suggestion: int


def summarise(images: QuerySet[Image], refused: int = 0) -> Summary:
    """A file that was `refused`, or an image that is held, counts as one that could not be judged."""
    shown = images.filter(held=False)
    rows = list(shown.values_list("analysis__status", "analysis__suggestion", "analysis__abnormal"))
    statuses = Counter(status or Analysis.Status.QUEUED for status, _, _ in rows)
    abnormal_names = abnormal_labels()
    suggestion = gravest((suggestion for _, suggestion, _ in rows if suggestion), abnormal_names)
    unjudged = sum(not suggestion for _, suggestion, _ in rows) + refused + images.filter(held=True).count()
    abnormal = max((score for _, _, score in rows if score is not None), default=None)
    labelled = Cell.objects.touched().filter(image__in=shown, worst_label__in=abnormal_names)
    confirmed = gravest(labelled.values_list("worst_label", flat=True).distinct(), abnormal_names)

    rank = abnormal or 0.0
    if unjudged > statuses[Analysis.Status.QUEUED]:  # what cannot be judged must not sink among the normal
        rank = max(rank, UNJUDGED_RANK)
    if confirmed:
        rank += 2 if confirmed in HIGH_GRADE else 1
    return Summary(
        rank=rank,
        abnormal=abnormal,
        suggestion=None if suggestion == NORMAL and unjudged else suggestion or None,
        confirmed=confirmed or None,
        images=len(rows),
        queued=statuses[Analysis.Status.QUEUED],
        failed=statuses[Analysis.Status.FAILED],
        not_assessable=statuses[Analysis.Status.NOT_ASSESSABLE],
        no_suggestion=sum(status == Analysis.Status.ASSESSED and not said for status, said, _ in rows),
    )
