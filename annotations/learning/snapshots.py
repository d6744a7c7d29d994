"""A snapshot freezes the confirmed labels. Nothing unreviewed, unsure or disputed is ever in one."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Max, QuerySet

from annotations.errors import Refused
from annotations.learning.splits import assign_splits, keep_split
from annotations.models import Analysis, Cell, Image, Review, Snapshot, SnapshotCell
from annotations.models.learning import Split
from annotations.review.labels import abnormal_labels


def confirmed_cells() -> QuerySet[Cell]:
    return Cell.objects.filter(state=Cell.State.CONFIRMED, image__held=False)


def learnable_cells() -> QuerySet[Cell]:
    """Drawn demo cells serve to try retraining out, and drop out once one real cell is confirmed."""
    real = confirmed_cells().filter(image__slide__drawn=False)
    return real if real.exists() else confirmed_cells()


def take_snapshot() -> Snapshot:
    """Freeze the labels as they stand. If nothing has changed, this is the snapshot taken before."""
    last_review = Review.objects.aggregate(last=Max("id", default=0))["last"]
    entries = _entries(
        list(learnable_cells().select_related("image__slide", "image__analysis").order_by("image", "id"))
    )
    if not entries:
        raise Refused("No cell has a confirmed label that can be learnt from. Review some cells first.")
    counts = {side: Counter(entry.label for entry in entries if entry.split == side) for side in Split.values}
    patients = {
        side: len({entry.subject for entry in entries if entry.split == side}) for side in Split.values
    }
    sha256 = content_hash(entries)
    with transaction.atomic():
        snapshot, created = Snapshot.objects.get_or_create(
            sha256=sha256, defaults={"counts": counts, "patients": patients, "last_review": last_review}
        )
        if created:
            for entry in entries:
                entry.snapshot = snapshot
            SnapshotCell.objects.bulk_create(entries, batch_size=500)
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
    if content_hash(entries) != snapshot.sha256:
        raise Refused(f"{snapshot} no longer matches its content hash. Restore the database from a backup.")
    return entries


def content_hash(entries: Iterable[SnapshotCell]) -> str:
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
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _entries(cells: list[Cell]) -> list[SnapshotCell]:
    labels = defaultdict(set)
    for cell in cells:
        labels[cell.image.slide.subject].add(cell.label)
    for subject in {cell.image.slide.subject for cell in cells if cell.image.moved}:
        keep_split(subject, Split.TRAINING)
    sides = assign_splits(labels, abnormal_labels())
    cells = _without_leaks(cells, sides)
    open_cells = Cell.objects.filter(retired=False, image__in=confirmed_cells().values("image"))
    unfinished = set(
        open_cells.exclude(state=Cell.State.CONFIRMED).values_list("image", flat=True).distinct()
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
    ]


def _without_leaks(cells: list[Cell], sides: dict[UUID, str]) -> list[Cell]:
    """Leave out what would make validation flatter a model.

    A moved image never validates. Nor does a patient one of whose pictures is, or ever was, in training:
    because it was misfiled then, or because the same bytes are also filed under someone else.
    """
    trained = SnapshotCell.objects.filter(split=Split.TRAINING).values_list("cell__image__sha256", flat=True)
    seen = set(trained.distinct())
    seen |= {cell.image.sha256 for cell in cells if sides[cell.image.slide.subject] == Split.TRAINING}
    leaked = {cell.image.slide.subject for cell in cells if cell.image.sha256 in seen}
    return [
        cell
        for cell in cells
        if sides[cell.image.slide.subject] == Split.TRAINING
        or not (cell.image.moved or cell.image.slide.subject in leaked)
    ]
