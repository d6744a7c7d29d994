"""An export says which reviews it had seen, so that an import can tell an edit from an old label."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from annotations.models import Cell, Image, Review


def reviews_by_image(images: Iterable[Image] | QuerySet[Image]) -> dict[int, list[Review]]:
    """Each image's reviews, oldest first."""
    reviews = defaultdict(list)
    cells = Cell.objects.touched().filter(image__in=images)
    for review in Review.objects.filter(cell__in=cells).select_related("cell"):
        reviews[review.cell.image_id].append(review)
    return reviews


def revision_of(reviews: Sequence[Review]) -> str:
    """The number of reviews, and a hash of their labels that tells them from as many in another lab."""
    labels = defaultdict(list)
    for review in reviews:
        labels[review.cell.shape, review.cell.x, review.cell.y].append(review.label)
    said = json.dumps([labels[place] for place in sorted(labels)])
    return f"r{len(reviews)}-{hashlib.sha256(said.encode()).hexdigest()[:8]}"


def reviews_since(revision: str, reviews: Sequence[Review]) -> Sequence[Review] | None:
    """Those that the export had not seen. None if the revision is missing, or is not of these reviews."""
    if not (stated := re.fullmatch(r"r(\d{1,9})-\w+", revision)):
        return None
    seen = int(stated[1])
    return reviews[seen:] if revision_of(reviews[:seen]) == revision else None
