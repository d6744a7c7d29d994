"""Readers' labels on a case's cells, set against a report."""

from collections.abc import Collection, Sequence

from annotations.models import Review
from annotations.review.gallery import reviewed_cells
from annotations.review.labels import abnormal_labels
from annotations.review.opinions import current_reviews, histories
from portal.cases.models import Case
from portal.reports.comparison import graver, said_by_label
from portal.reports.findings import Findings
from portal.reports.models import Opinion


def graver_labels(case: Case, findings: Findings, blind_reader: int | None = None) -> list[Review]:
    """The standing reviews that say more than the findings do. For a blind reader, only their own."""
    abnormal = abnormal_labels()
    return [
        review
        for history in histories(reviewed_cells(case.images(), blind_reader)).values()
        for review in current_reviews([one for one in history if blind_reader in (None, one.reader)])
        if graver(_said(review, abnormal), findings)
    ]


def graver_labels_since(decision: Opinion, findings: Findings) -> list[Review]:
    """Those that go beyond the report, and beyond what their cell was labelled when it was decided.

    A reader who was asked for a second opinion is heard only once they are no longer blind. Otherwise the
    case's return would tell them that the report is milder than their label.
    """
    case, abnormal = decision.case, abnormal_labels()
    awaited = case.second_opinions.filter(answer=None, reader__is_active=True)
    blind = set(awaited.values_list("reader", flat=True))
    found = [review for review in graver_labels(case, findings) if review.reader not in blind]
    earlier = Review.objects.filter(cell__in={one.cell_id for one in found}, created_at__lte=decision.at)
    before: dict[int, list[Review]] = {review.cell_id: [] for review in found}
    for review in earlier:
        before[review.cell_id].append(review)
    return [
        review for review in found if _goes_beyond(review, current_reviews(before[review.cell_id]), abnormal)
    ]


def _goes_beyond(review: Review, others: Sequence[Review], abnormal: Collection[str]) -> bool:
    return all(graver(_said(review, abnormal), _said(other, abnormal)) for other in others)


def _said(review: Review, abnormal: Collection[str]) -> Findings:
    return said_by_label(review.label, abnormal=review.label in abnormal)
