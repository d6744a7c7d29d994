"""An image that is to be imported, and what the readers of all layouts share."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from annotations.errors import Refused
from annotations.exchange.material import Marking
from annotations.exchange.sources import Files, Row, path_in
from annotations.models import Cell
from diagnosis.imaging.reading import RefusedImage
from diagnosis.results import Array

IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".btf", ".webp", ".heic", ".heif", ".jp2")
SHAPE = Cell.Shape


@dataclass
class Incoming:
    path: PurePosixPath
    about: Row = field(default_factory=dict)  # The IMAGE_COLUMNS that are given.
    markings: list[Marking] = field(default_factory=list)  # In the upright frame.
    crop: bool = False
    unlabelled: int = 0  # Lines, and outlines without a class.


class Images:
    """The folder's images, by the names that label files give them."""

    def __init__(self, files: Files) -> None:
        self.paths = dict.fromkeys(path for path in files if path.suffix.casefold() in IMAGE_ENDINGS)
        self.by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        self.by_stem: dict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        for path in self.paths:
            self.by_name[path.name].append(path)
            bare = path.with_suffix("")
            for stem in {path, bare, bare.with_suffix("") if bare.suffix.casefold() == ".ome" else bare}:
                self.by_stem[stem].append(path)

    def beside(self, path: PurePosixPath) -> PurePosixPath:
        """QuPath may add the name of a series to the image's, as in `a.ome.tif - Image0.geojson`."""
        same = (
            self.by_stem[path.with_suffix("")] or self.by_stem[path.parent / path.stem.rpartition(" - ")[0]]
        )
        if len(same) != 1:
            raise Refused(f"{path} needs exactly one image of the same name beside it.")
        return same[0]

    def listed(self, table: PurePosixPath, name: str) -> PurePosixPath:
        """The image at that path from the table, or else the only one whose path ends so."""
        path = path_in(name)
        if table.parent / path in self.paths:
            return table.parent / path
        same = [one for one in self.by_name[path.name] if one.parts[-len(path.parts) :] == path.parts]
        if len(same) != 1:
            problem = "several images have that name" if same else "there is no such image"
            raise Refused(f"{table.name} lists {name or 'a blank name'}, but {problem}.")
        return same[0]

    def of_row(self, table: PurePosixPath, row: Row) -> tuple[PurePosixPath, Row]:
        """A crop that was dragged from its label's folder into another is relabelled by that."""
        path = table.parent / path_in(row.get("file", ""))
        same = [one for one in self.by_name[path.name] if one.parent.parent == path.parent.parent]
        if path in self.paths or len(same) != 1 or path.parent == table.parent:
            return self.listed(table, row.get("file", "")), row
        label = same[0].parent.name
        if row.get("label", label) not in (label, path.parent.name):
            raise Refused(f"{path.name} was moved to {label}, but {table.name} calls it {row['label']}.")
        return same[0], (row | {"label": label} if "label" in row else row)


def marking_at(
    shape: str, label: str, x: float = 0, y: float = 0, width: float = 0, height: float = 0
) -> Marking:
    if shape == SHAPE.BOX and not (round(width) and round(height)):
        raise ValueError("a box needs a width and a height")
    size = (0, 0) if shape == SHAPE.NUCLEUS else (round(width), round(height))
    return Marking(str(shape), round(x), round(y), *size, label)


def box_around(label: str, points: Array) -> Marking:
    start, end = points.min(axis=0), points.max(axis=0)
    return marking_at(SHAPE.BOX, label, *(start + end) / 2, *np.maximum(end - start, 1))


@contextmanager
def naming(path: PurePosixPath) -> Iterator[None]:
    try:
        yield
    except (Refused, RefusedImage) as problem:
        raise Refused(f"{path}: {problem} Nothing was imported.") from problem


@contextmanager
def understanding(what: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise Refused(f"{what} cannot be understood: {error} is missing.") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise Refused(f"{what} cannot be understood: {error}.") from error
