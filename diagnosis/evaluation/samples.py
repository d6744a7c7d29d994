"""A data set as the bench sees it: one picture, one class and one group for each sample."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from diagnosis.datasets import Specimen
from diagnosis.imaging.preparation import OUTLINE_WINDOW, WORKING_SCALE, resize
from diagnosis.imaging.reading import RefusedImage
from diagnosis.labels import ABNORMAL, BETHESDA, NORMAL, NOT_A_CELL, UNGRADED
from diagnosis.methods.parts import Cell
from diagnosis.progress import Progress, quietly, tracked
from diagnosis.results import Array, Pixels

# For pictures that state no scale: a usual one at 40x, and the width of a usual field there.
ASSUMED_SCALE, ASSUMED_FIELD = 0.25, 350
LARGEST_FIELD = 704  # pixels, so that a thousand fit in memory
SEVERITY = (NORMAL, UNGRADED, *BETHESDA[1:])


@dataclass(frozen=True)
class Samples:
    """The cells carry no mask, and no centre that was taken from one. Those are kept apart, in `masks`."""

    source: str
    cells: list[Cell]
    labels: Array
    groups: Array
    abnormal: dict[str, bool] | None  # by class, where that is known of all
    masks: list[Pixels] | None = None
    fields: bool = False
    ungrouped: int = 0  # pictures whose patient is unknown
    unscaled: int = 0  # whose scale is assumed
    damaged: tuple[str, ...] = ()

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.labels)

    @cached_property
    def digest(self) -> str:
        """Of all that a figure can depend on."""
        digest = hashlib.sha256(repr((self.labels.tolist(), self.groups.tolist(), self.fields)).encode())
        for cell in self.cells:
            digest.update(repr((cell.microns_per_pixel, cell.centre)).encode() + _fingerprint(cell.pixels))
        for mask in self.masks or []:
            digest.update(_fingerprint(mask))
        return digest.hexdigest()


def readable(specimens: Sequence[Specimen], progress: Progress) -> tuple[list[Specimen], list[str]]:
    """Those whose pictures can be read, and a sentence about each of the others."""
    sound, damaged = [], []
    for specimen in tracked(specimens, "Checking the pictures", progress):
        try:
            for load in filter(None, (specimen.load, specimen.load_mask)):
                load()
            sound.append(specimen)
        except RefusedImage as error:
            damaged.append(f"{specimen.name}: {error}")
    if not sound:
        raise ValueError(f"No picture can be read. {damaged[0]}")
    return sound, damaged


def samples_of(
    specimens: Sequence[Specimen],
    *,
    fields: bool = False,
    scale: float | None = None,
    progress: Progress = quietly,
) -> Samples:
    """Cells, unless fields are asked for or there is nothing else. `scale` is for pictures with none."""
    specimens, damaged = readable(specimens, progress)
    fields = fields or all(each.kind == "field" and each.published for each in specimens)
    rows = []
    for specimen in tracked(specimens, "Reading the pictures", progress):
        found = _field(specimen, scale) if fields else _cells(specimen, scale)
        rows += [(specimen, cell, name, label) for cell, name, label in found if label != NOT_A_CELL]
    if len({name for _, _, name, _ in rows}) < 2:
        raise ValueError(
            f"The data set needs labelled {'fields' if fields else 'cells'} of two classes or more."
        )
    owners, cells, names, labels = zip(*rows, strict=True)
    abnormal = {name: label != NORMAL for name, label in zip(names, labels, strict=True)}
    has_two_sides = set(labels) <= {NORMAL, *ABNORMAL} and len(set(abnormal.values())) == 2
    return Samples(
        source=specimens[0].source,
        cells=list(cells),
        labels=np.array(names),
        groups=_joined_by_copies([owner.group or f"alone {owner.name}" for owner in owners], cells),
        abnormal=abnormal if has_two_sides else None,
        masks=[owner.load_mask() for owner in owners] if all(owner.load_mask for owner in owners) else None,
        fields=fields,
        damaged=tuple(damaged),
        ungrouped=sum(not owner.group for owner in owners),
        unscaled=0 if scale else sum(not owner.microns_per_pixel for owner in owners),
    )


def _cells(specimen: Specimen, scale: float | None) -> Iterator[tuple[Cell, str, str]]:
    """Each with its class, and what that is in Bethesda's terms."""
    scale = specimen.microns_per_pixel or scale or ASSUMED_SCALE
    if not specimen.published:
        pixels, middle = specimen.load(), (OUTLINE_WINDOW - 1) / 2
        for mark in specimen.marks:
            window = Cell(pixels, scale, (mark.x, mark.y)).window(OUTLINE_WINDOW, WORKING_SCALE)
            yield Cell(window, WORKING_SCALE, (middle, middle)), mark.label, mark.label
    elif specimen.kind == "cell":
        yield Cell(specimen.load(), scale), specimen.published, specimen.marks[0].label


def _field(specimen: Specimen, scale: float | None) -> Iterator[tuple[Cell, str, str]]:
    """A field has its own class or, if all its cells are marked, that of the worst."""
    graded = [mark.label for mark in specimen.marks if mark.label in SEVERITY]
    if specimen.kind == "field" and (specimen.published or (specimen.complete and graded)):
        label = specimen.marks[0].label if specimen.published else max(graded, key=SEVERITY.index)
        pixels = specimen.load()
        side = max(pixels.shape[:2])
        scale, factor = (
            specimen.microns_per_pixel or scale or ASSUMED_FIELD / side,
            min(1, LARGEST_FIELD / side),
        )
        yield Cell(resize(pixels, factor), scale / factor), specimen.published or label, label


def _joined_by_copies(groups: Sequence[str], cells: Sequence[Cell]) -> Array:
    """Groups that hold the same picture become one, or it would be on both sides of a split."""
    names, members = np.unique(groups, return_inverse=True)
    first: dict[bytes, int] = {}
    twins = [
        first.setdefault(_fingerprint(cell.pixels), own) for cell, own in zip(cells, members, strict=True)
    ]
    links = coo_array((np.ones(len(members)), (members, twins)), shape=(len(names), len(names)))
    return connected_components(links, directed=False)[1][members]


def _fingerprint(pixels: Pixels) -> bytes:
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()
