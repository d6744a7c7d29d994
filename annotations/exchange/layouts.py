"""Finding what a folder's files say about its images, in any of the three layouts.

A label file is known by its content. Whatever is not understood is named, and if it could hold labels,
no folder's name is taken for one.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from annotations.errors import Refused
from annotations.exchange import frames
from annotations.exchange.exporting import CELL_COLUMNS, CLASS_COLUMNS, IMAGE_COLUMNS, WHOLE_IMAGE
from annotations.exchange.material import Marking
from annotations.exchange.sources import Files, Row, find, path_in, read_json, read_table
from annotations.models import Cell
from diagnosis.imaging.reading import RefusedImage
from diagnosis.results import Scale

IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif")
JSON_ENDINGS = (".json", ".geojson")
TABLE_ENDINGS = (".csv", ".tsv")
LABEL_ENDINGS = (*JSON_ENDINGS, *TABLE_ENDINGS, ".jsonl", ".xml", ".xlsx", ".xls", ".ods", ".qpdata")
OWN_TABLES = ("labels.csv", "images.csv")
MARK_COLUMNS = frozenset(CELL_COLUMNS) - frozenset(IMAGE_COLUMNS)
SHAPE = Cell.Shape


@dataclass
class Incoming:
    path: PurePosixPath
    about: Row = field(default_factory=dict)  # The IMAGE_COLUMNS that are given.
    markings: list[Marking] = field(default_factory=list)  # In the upright frame.
    crop: bool = False
    unlabelled: int = 0


@dataclass
class Layout:
    images: list[Incoming] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)  # Whether each is abnormal, from classes.csv.
    unknown_columns: list[str] = field(default_factory=list)
    unused_files: list[PurePosixPath] = field(default_factory=list)

    def __iter__(self) -> Iterator[Incoming]:
        return iter(self.images)


def read_layout(files: Files) -> Layout:
    layout, images = Layout(), _Images(files)
    rows: dict[PurePosixPath, list[Row]] = defaultdict(list)
    drawn = False
    classes = find(files, "classes.csv")
    for path in files:
        if path in images.paths:
            continue
        if path == classes:
            table = _known_columns(layout, path, read_table(files, path, "name"), CLASS_COLUMNS)
            layout.classes = {row.get("name", ""): row.get("abnormal", "").casefold() for row in table}
        elif (listing := _table_of_images(files, path)) is not None:
            for row in _known_columns(layout, path, listing, CELL_COLUMNS):
                image, row = images.of_row(path, row)
                rows[image].append(row)
        elif (found := _drawn(files, path, images)) is not None:
            layout.images += found
            drawn = True
        else:
            layout.unused_files.append(path)

    for one in layout.images:
        one.about = _about(one.path, [one.about, *rows.get(one.path, [])])
    labelled = {path: same for path, same in rows.items() if any(MARK_COLUMNS & set(row) for row in same)}
    if drawn:
        layout.images += [_listed(path, same, drawn) for path, same in labelled.items()]
    else:
        has_labels = any("label" in row for same in labelled.values() for row in same)
        tabled = {path: rows.get(path, [{}]) for path in (rows if has_labels else images.paths)}
        if any("label" not in row for same in tabled.values() for row in same):
            _check_nothing_else_labels(layout, images)
        layout.images += [_listed(path, same, drawn) for path, same in sorted(tabled.items())]
    marked = {one.path for one in layout.images}
    layout.unused_files += [path for path in images.paths if path not in marked]
    return layout


def scale_of(one: Incoming, default: float | None) -> Scale | None:
    try:
        given = float(text.replace(",", ".")) if (text := one.about.get("microns_per_pixel")) else default
    except ValueError as error:
        raise Refused("Its microns_per_pixel is not a number.") from error
    return None if given is None else Scale(given, "request")


class _Images:
    """The folder's images, by the names that label files give them."""

    def __init__(self, files: Files) -> None:
        self.paths = dict.fromkeys(path for path in files if path.suffix.casefold() in IMAGE_ENDINGS)
        self.by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        self.by_stem: dict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        for path in self.paths:
            self.by_name[path.name].append(path)
            for stem in (path.with_suffix(""), path):
                self.by_stem[stem].append(path)

    def beside(self, path: PurePosixPath) -> PurePosixPath:
        if len(same := self.by_stem[path.with_suffix("")]) != 1:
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


def _table_of_images(files: Files, path: PurePosixPath) -> list[Row] | None:
    if path.suffix.casefold() not in TABLE_ENDINGS:
        return None
    try:
        return read_table(files, path, "file")
    except Refused:
        if path.name.casefold() in OWN_TABLES:
            raise
        return None


def _known_columns(layout: Layout, path: PurePosixPath, rows: list[Row], known: tuple[str, ...]) -> list[Row]:
    headings = dict.fromkeys(heading for row in rows for heading in row)
    layout.unknown_columns += [f"{heading} in {path}" for heading in headings if heading not in known]
    return rows


def _check_nothing_else_labels(layout: Layout, images: _Images) -> None:
    stems = {name for image in images.paths for name in (image.stem, image.name)}
    doubtful = layout.unknown_columns + [
        str(path)
        for path in layout.unused_files
        if path.suffix.casefold() in LABEL_ENDINGS or path.stem in stems
    ]
    if doubtful:
        raise Refused(
            f"Not understood: {', '.join(doubtful[:20])}. That could hold labels, so folder names are not "
            f"used in their place. Remove it, or give the labels in labels.csv, whose columns are "
            f"{', '.join(CELL_COLUMNS)}."
        )


def _about(path: PurePosixPath, rows: list[Row]) -> Row:
    about: Row = {}
    for row in rows:
        # In a row that marks a cell, the revision is that cell's.
        for column in IMAGE_COLUMNS[1 : -1 if MARK_COLUMNS & set(row) else None]:
            if column in row and about.setdefault(column, row[column]) != row[column] and column == "subject":
                raise Refused(f"{path} is listed under two subjects.")
    return about


def _listed(path: PurePosixPath, rows: list[Row], drawn: bool) -> Incoming:
    """With `drawn`, other files hold labels, and so the folder's name is none."""
    incoming = Incoming(path, _about(path, rows), crop=True)
    for row in rows:
        if not (label := row.get("label") or ("" if drawn else path.parent.name)):
            raise Refused(f"{path} has no label. Put it in a folder that is named after one.")
        with _understanding(f"The row for {path}"):
            marking = _marking_in(row, label)
        incoming.markings.append(replace(marking, revision=row.get("revision", "")))
    return incoming


def _marking_in(row: Row, label: str) -> Marking:
    def numbers(*columns: str) -> list[float]:
        return [float(row[column].replace(",", ".")) for column in columns]

    implied = SHAPE.NUCLEUS if "x" in row or "y" in row else SHAPE.IMAGE
    shape = SHAPE(row.get("shape", implied).casefold())
    if shape == SHAPE.IMAGE:
        return _marking(shape, label)
    return _marking(shape, label, *numbers("x", "y", *(("width", "height") if shape == SHAPE.BOX else ())))


def _drawn(files: Files, path: PurePosixPath, images: _Images) -> list[Incoming] | None:
    """The images of a COCO or GeoJSON file, whatever it is called. None for any other file."""
    ending = path.suffix.casefold()
    try:
        content = read_json(files, path)
    except Refused:
        if ending in JSON_ENDINGS:
            raise
        return None
    first = content[0] if isinstance(content, list) and content else content
    keys = set(first) if isinstance(first, dict) else set()
    if ending == ".geojson" or keys & {"features", "geometry"}:
        return [_qupath(files, path, content, images.beside(path))]
    if path.name.casefold() == "coco.json" or keys >= {"images", "annotations"}:
        return _coco(files, path, content, images)
    return None


def _qupath(files: Files, path: PurePosixPath, content: Any, image: PurePosixPath) -> Incoming:
    incoming = Incoming(image)
    with _understanding(str(path)):
        for feature in content if isinstance(content, list) else content.get("features", [content]):
            markings = _from_feature(feature)
            incoming.markings += markings
            incoming.unlabelled += not markings
    with naming(image):  # QuPath shows the pixels as they are stored.
        incoming.markings = frames.from_stored(incoming.markings, files[image]())
    return incoming


def _from_feature(feature: dict[str, Any]) -> list[Marking]:
    """A point or a detected cell is a nucleus. Any other outline becomes the box around it."""
    properties = feature.get("properties") or {}
    geometry = feature.get("nucleusGeometry") or feature["geometry"]
    if not (classification := properties.get("classification")):
        return []
    label = str(classification if isinstance(classification, str) else classification["name"])
    if properties.get("name") == WHOLE_IMAGE:
        return [_marking(SHAPE.IMAGE, label)]
    if geometry["type"] in ("Point", "MultiPoint"):
        return [_marking(SHAPE.NUCLEUS, label, x, y) for x, y, *_ in np.atleast_2d(geometry["coordinates"])]
    polygons = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}[
        geometry["type"]
    ]
    markings = []
    for rings in polygons:
        outline = np.array(rings[0], dtype=float)[:, :2]
        start, end = outline.min(axis=0), outline.max(axis=0)
        if properties.get("objectType") in ("cell", "detection"):
            markings.append(_marking(SHAPE.NUCLEUS, label, *(start + end) / 2))
        else:
            markings.append(_marking(SHAPE.BOX, label, *(start + end) / 2, *np.maximum(end - start, 1)))
    return markings


def _coco(files: Files, path: PurePosixPath, content: Any, images: _Images) -> list[Incoming]:
    with _understanding(str(path)):
        labels = {category["id"]: str(category["name"]) for category in content["categories"]}
        found = {
            image["id"]: Incoming(
                images.listed(path, image["file_name"]),
                {key: str(image[key]) for key in IMAGE_COLUMNS if image.get(key) not in (None, "")},
            )
            for image in content["images"]
        }
        sizes = {
            found[image["id"]].path: (int(image["width"]), int(image["height"]))
            if image.get("width")
            else None
            for image in content["images"]
        }
        if len(found) != len(content["images"]):
            raise ValueError("two images have the same id")
        for note in content["annotations"]:
            left, top, width, height = note["bbox"]
            box = (SHAPE.BOX, left + width / 2, top + height / 2, width, height)
            shape, *place = note.get("marking") or box
            found[note["image_id"]].markings.append(
                _marking(SHAPE(shape), labels[note["category_id"]], *place)
            )
    for one in found.values():
        with naming(one.path):
            one.markings = frames.from_stated(one.markings, files[one.path](), sizes.get(one.path))
    return list(found.values())


def _marking(
    shape: str, label: str, x: float = 0, y: float = 0, width: float = 0, height: float = 0
) -> Marking:
    if shape == SHAPE.BOX and not (round(width) and round(height)):
        raise ValueError("a box needs a width and a height")
    size = (0, 0) if shape == SHAPE.NUCLEUS else (round(width), round(height))
    return Marking(str(shape), round(x), round(y), *size, label)


@contextmanager
def naming(path: PurePosixPath) -> Iterator[None]:
    try:
        yield
    except (Refused, RefusedImage) as problem:
        raise Refused(f"{path}: {problem} Nothing was imported.") from problem


@contextmanager
def _understanding(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise Refused(f"{what} cannot be understood ({type(error).__name__}: {error}).") from error
