"""A snapshot freezes the confirmed labels. Nothing unreviewed, unsure or disputed is ever in one."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Max, QuerySet

from annotations.errors import Refused
from annotations.learning.splits import assign_splits, keep_split
from annotations.learning.subjects import opted_out
from annotations.learning.trainees import vouched_for
from annotations.models import Analysis, Cell, Image, Review, Snapshot, SnapshotCase, SnapshotCell
from annotations.models.learning import Split
from annotations.review.labels import abnormal_labels


def confirmed_cells() -> QuerySet[Cell]:
    return Cell.objects.filter(state=Cell.State.CONFIRMED, image__held=False)


def learnable_cells() -> QuerySet[Cell]:
    """Drawn demo cells serve to try retraining out, and drop out once one real cell is confirmed."""
    allowed = vouched_for(confirmed_cells().exclude(image__slide__subject__in=opted_out()))
    real = allowed.filter(image__slide__drawn=False)
    return real if real.exists() else allowed


class CaseResult(NamedTuple):
    """What only the portal knows: which images are one case, and what it was found to be."""

    reference: int
    subject: UUID
    result: str
    images: list[Image]
    left_out: int = 0


def take_snapshot(results: Sequence[CaseResult] = (), *, may_be_empty: bool = False) -> Snapshot:
    """Freeze the labels as they stand. If nothing has changed, this is the snapshot taken before."""
    last_review = Review.objects.aggregate(last=Max("id", default=0))["last"]
    barred = set(opted_out())
    results = [case for case in results if case.subject not in barred]
    cells = learnable_cells().filter(image__slide__drawn=False) if results else learnable_cells()
    entries, cases = _entries(
        list(cells.select_related("image__slide", "image__analysis").order_by("image", "id")), results
    )
    if not (entries or cases or may_be_empty):
        raise Refused(
            "There is nothing to learn from: no confirmed cell, signed case or archive. "
            "Bring in an archive, or review some cells first."
        )
    frozen = {
        "counts": {side: Counter(e.label for e in entries if e.split == side) for side in Split.values},
        "results": {
            side: Counter(case.result for case in cases if case.split == side) for side in Split.values
        },
        "patients": {
            side: len(
                {e.subject for e in entries if e.split == side}
                | {c.subject for c in cases if c.split == side}
            )
            for side in Split.values
        },
        "last_review": last_review,
    }
    with transaction.atomic():
        snapshot, created = Snapshot.objects.get_or_create(
            sha256=content_hash(entries, cases), defaults=frozen
        )
        if created:
            for entry in entries:
                entry.snapshot = snapshot
            for case in cases:
                case.snapshot = snapshot
            SnapshotCell.objects.bulk_create(entries, batch_size=500)
            SnapshotCase.objects.bulk_create(cases, batch_size=500)
    return snapshot


def leave_out(snapshot: Snapshot, hidden: QuerySet[Image]) -> Snapshot:
    """Count it again, in memory, without these images. It must not be saved afterwards."""
    if snapshot.cells.filter(cell__in=Cell.objects.touched().filter(image__in=hidden)).exists():
        shown = snapshot.cells.exclude(cell__image__in=hidden)
        for side in Split.values:
            entries = shown.filter(split=side)
            snapshot.counts[side] = dict(entries.values_list("label").annotate(Count("id")))
            snapshot.patients[side] = entries.values("subject").distinct().count()
    return snapshot


def entries_of(snapshot: Snapshot) -> list[SnapshotCell]:
    """Rebuild a snapshot, image by image, and prove that it is what was frozen."""
    entries = list(snapshot.cells.select_related("cell__image__analysis").order_by("cell__image", "cell"))
    if content_hash(entries, snapshot.cases.all()) != (snapshot.remaining_sha256 or snapshot.sha256):
        raise Refused(f"{snapshot} no longer matches its content hash. Restore the database from a backup.")
    return entries


def content_hash(entries: Iterable[SnapshotCell], cases: Iterable[SnapshotCase] = ()) -> str:
    """It depends on the images' bytes and on what was said about them, and on no row's id."""
    lines = sorted(
        json.dumps(
            [
                [entry.cell.image.sha256, entry.microns_per_pixel, entry.complete],
                [entry.cell.shape, entry.x, entry.y, entry.cell.width, entry.cell.height],
                [entry.label, str(entry.subject), entry.split],
            ]
        )
        for entry in entries
    )
    lines += sorted(
        json.dumps(
            [[image[1:] for image in case.images], case.left_out, case.result, str(case.subject), case.split]
        )
        for case in cases
    )
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _entries(
    cells: list[Cell], results: Sequence[CaseResult]
) -> tuple[list[SnapshotCell], list[SnapshotCase]]:
    labels = defaultdict(set)
    for cell in cells:
        labels[cell.image.slide.subject].add(cell.label)
    for case in results:
        labels[case.subject].add(case.result)
    pictures = {(cell.image.slide.subject, cell.image) for cell in cells}
    pictures |= {(case.subject, image) for case in results for image in case.images}
    for subject in {subject for subject, image in pictures if image.moved}:
        keep_split(subject, Split.TRAINING)
    sides = assign_splits(labels, abnormal_labels())
    leaked = _leaked(pictures, sides)

    def is_fair(subject: UUID, images: Iterable[Image]) -> bool:
        """A moved image never validates."""
        return sides[subject] == Split.TRAINING or not (
            subject in leaked or any(image.moved for image in images)
        )

    cells = [cell for cell in cells if is_fair(cell.image.slide.subject, [cell.image])]
    cases = [
        SnapshotCase(
            reference=case.reference,
            subject=case.subject,
            split=sides[case.subject],
            result=case.result,
            images=[[image.pk, image.sha256, image.microns_per_pixel] for image in case.images],
            left_out=case.left_out,
        )
        for case in results
        if is_fair(case.subject, case.images)
    ]
    open_cells = Cell.objects.filter(retired=False, image__in=confirmed_cells().values("image"))
    unfinished = set(
        open_cells.exclude(pk__in=vouched_for(confirmed_cells())).values_list("image", flat=True).distinct()
    )
    return [
        SnapshotCell(
            cell=cell,
            x=cell.x,
            y=cell.y,
            label=cell.label,
            subject=cell.image.slide.subject,
            split=sides[cell.image.slide.subject],
            microns_per_pixel=cell.image.microns_per_pixel,
            # Without an assessment nobody has looked for the other cells, so they cannot count as background.
            complete=cell.image_id not in unfinished and cell.image.status == Analysis.Status.ASSESSED,
        )
        for cell in cells
    ], cases


def _leaked(pictures: set[tuple[UUID, Image]], sides: dict[UUID, str]) -> set[UUID]:
    """The patients who would make validation flatter a model, since a picture of theirs is or ever was in
    training: because it was misfiled then, or because the same bytes are also filed under someone else."""
    trained = SnapshotCell.objects.filter(split=Split.TRAINING).values_list("cell__image__sha256", flat=True)
    seen = set(trained.distinct())
    for images in (
        SnapshotCase.objects.filter(split=Split.TRAINING).values_list("images", flat=True).iterator()
    ):
        seen.update(sha256 for _, sha256, _ in images)
    seen |= {image.sha256 for subject, image in pictures if sides[subject] == Split.TRAINING}
    return {subject for subject, image in pictures if image.sha256 in seen}
