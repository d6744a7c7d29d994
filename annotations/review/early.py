"""A slide's worst cells, while the rest of it is still being read."""

from django.db.models import QuerySet

from annotations.models import Analysis, Image, Region
from annotations.review.gallery import MUST_REVIEW, OPENING
from annotations.review.ranked import Ranking


def found_so_far(images: QuerySet[Image], blind: bool) -> object:
    """It changes when a slide that is being read has given the gallery something new to open with."""
    reading = images.filter(kind=Image.Kind.SLIDE, analysis__status=Analysis.Status.QUEUED)
    done = Region.objects.filter(analysis__in=reading.values("analysis"), status=Region.Status.DONE).count()
    if blind or not done:  # The moment of a change must not tell a blind reader that a cell was flagged.
        return done.bit_length()
    ranking = Ranking(reading)
    return [done.bit_length(), *(ranking.worst(row, OPENING[row]) for row in MUST_REVIEW)]
