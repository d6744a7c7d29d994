"""Weighing an imported label against what readers have said of its cell."""

from collections import defaultdict
from collections.abc import Sequence

from annotations.exchange.plans import Line, Outcome
from annotations.exchange.revisions import reviews_by_image, reviews_since
from annotations.models import Cell, Image, Review
from annotations.review.labels import title
from annotations.review.opinions import current_reviews


class History:
    """One image's reviews. They are read once, so a plan sees the image at one moment."""

    def __init__(self, image: Image) -> None:
        self.reviews = reviews_by_image([image])[image.pk]
        self.by_cell: dict[Cell, list[Review]] = defaultdict(list)
        for review in self.reviews:
            self.by_cell[review.cell].append(review)
        self._since: dict[str, Sequence[Review] | None] = {}

    def of(self, cell: Cell | None) -> list[Review]:
        return self.by_cell.get(cell, []) if cell else []

    def unseen(self, line: Line, image_revision: str) -> Sequence[Review] | None:
        """The cell's reviews that are newer than the file. None if the file does not tell."""
        if line.marking.revision:
            return reviews_since(line.marking.revision, self.of(line.cell))
        if image_revision not in self._since:
            self._since[image_revision] = reviews_since(image_revision, self.reviews)
        later = self._since[image_revision]
        return None if later is None else [review for review in later if review.cell == line.cell]

    def evidence(self, line: Line, image_revision: str) -> int:
        """How strongly the reviews say that the mark was exported from this cell, and not from a twin."""
        said = [review.label for review in self.of(line.cell)]
        return bool(said) + (line.marking.label in said) + 2 * (self.unseen(line, image_revision) is not None)

    def weigh(self, line: Line, image_revision: str, reader: int) -> None:
        if not (reviews := self.of(line.cell)):
            return
        opinions, label = current_reviews(reviews), line.marking.label
        now = list(dict.fromkeys(opinion.label for opinion in opinions))
        line.was, line.revision = " or ".join(map(title, now)), len(reviews)
        unseen = self.unseen(line, image_revision)
        if label in now:
            line.decide(Outcome.UNCHANGED, "")
        elif unseen:
            line.decide(Outcome.STALE, "It has been reviewed here since the export was made.")
        elif unseen is None and len({review.label for review in reviews}) > 1:
            line.decide(Outcome.STALE, "It has been corrected here, and the file may be older than that.")
        elif any(opinion.reader != reader for opinion in opinions):
            line.decide(Outcome.CHANGED, f"Another reader called it {line.was}, so it goes to Settle.")
        elif opinions:
            line.decide(Outcome.CHANGED, f"It replaces your {line.was}.")
