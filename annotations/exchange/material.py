"""What is exchanged. It has no field that could hold a name, an accession or a file's metadata."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from uuid import UUID

import numpy as np
from django.db.models import QuerySet

from annotations.analysis.parts import Part, parts_of
from annotations.exchange.revisions import reviews_by_image, revision_of
from annotations.learning.snapshots import confirmed_cells, entries_of
from annotations.learning.subjects import opted_out
from annotations.models import Cell, Image, Review, Snapshot, Subject
from diagnosis.results import Array, Pixels


@dataclass(frozen=True, order=True)
class Marking:
    """A label at a centre, in the upright image's pixels. A nucleus has no width or height."""

    shape: str
    x: int
    y: int
    width: int
    height: int
    label: str
    revision: str = field(default="", compare=False)  # Of its cell alone.

    @property
    def corner(self) -> tuple[float, float]:
        return self.x - self.width / 2, self.y - self.height / 2


@dataclass(frozen=True)
class Labelled:
    load: Callable[[], Pixels]
    subject: UUID
    split: str
    microns_per_pixel: float | None
    markings: list[Marking]
    revision: str  # Of the whole image.
    outlines: Callable[[], dict[Marking, Array]] = dict  # Of the nuclei that the model has outlined.


def of_snapshot(snapshot: Snapshot) -> list[Labelled]:
    reviews, confirmed = _as_they_stand(Image.objects.filter(pk__in=snapshot.cells.values("cell__image")))
    material = []
    barred = set(Image.objects.filter(slide__subject__in=opted_out()).values_list("pk", flat=True))
    for image, same in groupby(entries_of(snapshot), key=lambda entry: entry.cell.image):
        if image.pk in barred:  # She has opted out since it was taken.
            continue
        entries = list(same)
        markings = {e.cell_id: replace(marking_of(e.cell), x=e.x, y=e.y, label=e.label) for e in entries}
        seen = reviews[image.pk]
        if markings != confirmed[image.pk]:
            seen = [review for review in seen if review.pk <= snapshot.last_review]
        first = entries[0]
        material += _labelled(image, first.subject, first.split, first.microns_per_pixel, markings, seen)
    return material


def of_images(images: QuerySet[Image]) -> list[Labelled]:
    """These images with their confirmed labels as they stand, even those that have none."""
    sides = dict(Subject.objects.filter(key__in=images.values("slide__subject")).values_list("key", "split"))
    reviews, confirmed = _as_they_stand(images)
    return [
        labelled
        for image in images.filter(held=False).select_related("slide")
        for subject in [image.slide.subject]
        for labelled in _labelled(
            image,
            subject,
            sides.get(subject, ""),
            image.microns_per_pixel,
            confirmed[image.pk],
            reviews[image.pk],
        )
    ]


def _as_they_stand(
    images: QuerySet[Image],
) -> tuple[dict[int, list[Review]], dict[int, dict[int, Marking]]]:
    """Reviews by image, and confirmed labels by image and cell."""
    reviews = reviews_by_image(images)  # First, so that a revision is never newer than its label.
    confirmed: dict[int, dict[int, Marking]] = defaultdict(dict)
    for cell in confirmed_cells().filter(image__in=images):
        confirmed[cell.image_id][cell.pk] = marking_of(cell)
    return reviews, confirmed


def _labelled(
    image: Image,
    subject: UUID,
    split: str,
    microns_per_pixel: float | None,
    markings: Mapping[int, Marking],
    seen: list[Review],
) -> list[Labelled]:
    """A whole slide goes out as the parts that have marks. Its label as a whole has no picture, and stays."""
    histories = defaultdict(list)
    for review in seen:
        histories[review.cell_id].append(review)
    placed = sorted(
        replace(marking, revision=revision_of(histories[cell]))
        for cell, marking in markings.items()
        if marking.shape != Cell.Shape.IMAGE or not image.is_slide
    )
    revision = revision_of(seen)
    cells = {marking: cell for cell, marking in markings.items()}
    return [
        Labelled(
            part.pixels,
            subject,
            split,
            microns_per_pixel,
            [within(part, one) for one in inside],
            revision,
            partial(_outlines, part, {cells[one]: one for one in inside}),
        )
        for part, inside in parts_of(image, placed)
    ]


def _outlines(part: Part, markings: Mapping[int, Marking]) -> dict[Marking, Array]:
    nuclei = Cell.objects.filter(pk__in=markings, shape=Cell.Shape.NUCLEUS)
    return {
        within(part, markings[cell]): np.array(outline, dtype=float) - part.box[:2]
        for cell, outline in nuclei.values_list("pk", "prediction__nucleus")
        if outline and len(outline) >= 3
    }


def within(part: Part, marking: Marking) -> Marking:
    if not part.image.is_slide:
        return marking
    x, y = marking.x - part.box.left, marking.y - part.box.top
    width = min(marking.width, 2 * x, 2 * (part.box.width - x))
    height = min(marking.height, 2 * y, 2 * (part.box.height - y))
    return replace(marking, x=x, y=y, width=width, height=height)


def digest(pixels: Pixels, subject: UUID) -> str:
    """An image's name in an export. It survives saving the pixels in another lossless format."""
    return hashlib.sha256(f"{subject} {pixels.shape}".encode() + pixels.tobytes()).hexdigest()[:20]


def named(material: list[Labelled]) -> Iterator[tuple[str, Pixels, Labelled]]:
    """Each image with a name of its own, even if one patient has the same picture twice."""
    taken: set[str] = set()
    for labelled in material:
        pixels = labelled.load()
        name = digest(pixels, labelled.subject)
        if name in taken:
            name = f"{name}-{len(taken)}"
        taken.add(name)
        yield name, pixels, labelled


def marking_of(cell: Cell) -> Marking:
    return Marking(cell.shape, cell.x, cell.y, cell.width, cell.height, cell.label)
