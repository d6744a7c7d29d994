"""Finding what a folder's files say about its images, in any of the three layouts."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from annotations.errors import Refused
from annotations.exchange.exporting import WHOLE_IMAGE
from annotations.exchange.material import Marking
from annotations.exchange.sources import Files, Row, find, path_in, read_json, read_table
from annotations.models import Cell

IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif")
SHAPE = Cell.Shape


@dataclass
class Incoming:
    path: PurePosixPath
    about: Row = field(default_factory=dict)  # subject, split and microns_per_pixel, where they are given
    markings: list[Marking] = field(default_factory=list)
    crop: bool = False
    unlabelled: int = 0


def read_layout(files: Files) -> list[Incoming]:
    if any(path.suffix.casefold() == ".geojson" for path in files):
        return _qupath(files)
    if coco := find(files, "coco.json"):
        return _coco(files, coco)
    return _class_folders(files)


def _class_folders(files: Files) -> list[Incoming]:
    rows = _rows_by_image(files, "labels.csv")
    found = []
    for path in _images(files):
        incoming = Incoming(path, rows.get(path, [{}])[0], crop=True)
        for row in rows.get(path, [{}]):
            if not (label := row.get("label") or path.parent.name):
                raise Refused(f"{path} has no label. Put it in a folder that is named after one.")
            with _understanding(f"The row for {path} in labels.csv"):
                shape = SHAPE(row.get("shape") or (SHAPE.NUCLEUS if row.get("x") else SHAPE.IMAGE))
                centre = [] if shape == SHAPE.IMAGE else [float(row["x"]), float(row["y"])]
                size = [float(row["width"]), float(row["height"])] if shape == SHAPE.BOX else []
                incoming.markings.append(_marking(shape, label, *centre, *size))
        found.append(incoming)
    return found


def _qupath(files: Files) -> list[Incoming]:
    rows = _rows_by_image(files, "images.csv")
    images = defaultdict(list)
    for image in _images(files):
        for name in (image.with_suffix(""), image):
            images[name].append(image)
    found = []
    for path in (path for path in files if path.suffix.casefold() == ".geojson"):
        beside = images[path.with_suffix("")]
        if len(beside) != 1:
            raise Refused(f"{path} needs exactly one image of the same name beside it.")
        incoming = Incoming(beside[0], rows.get(beside[0], [{}])[0])
        content = read_json(files, path)
        with _understanding(str(path)):
            for feature in content if isinstance(content, list) else content.get("features", [content]):
                markings = _from_feature(feature)
                incoming.markings += markings
                incoming.unlabelled += not markings
        found.append(incoming)
    return found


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


def _coco(files: Files, path: PurePosixPath) -> list[Incoming]:
    content = read_json(files, path)
    with _understanding(str(path)):
        labels = {category["id"]: str(category["name"]) for category in content["categories"]}
        found = {
            image["id"]: Incoming(
                _listed(files, path, image["file_name"]),
                {key: str(value) for key, value in image.items() if value is not None},
            )
            for image in content["images"]
        }
        for note in content["annotations"]:
            left, top, width, height = note["bbox"]
            shape, *place = note.get("marking") or (
                SHAPE.BOX,
                left + width / 2,
                top + height / 2,
                width,
                height,
            )
            found[note["image_id"]].markings.append(
                _marking(SHAPE(shape), labels[note["category_id"]], *place)
            )
    return list(found.values())


def _marking(
    shape: str, label: str, x: float = 0, y: float = 0, width: float = 0, height: float = 0
) -> Marking:
    if shape == SHAPE.BOX and not (round(width) and round(height)):
        raise ValueError("a box needs a width and a height")
    size = (0, 0) if shape == SHAPE.NUCLEUS else (round(width), round(height))
    return Marking(str(shape), round(x), round(y), *size, label)


def _images(files: Files) -> list[PurePosixPath]:
    return [path for path in files if path.suffix.casefold() in IMAGE_ENDINGS]


def _rows_by_image(files: Files, name: str) -> dict[PurePosixPath, list[Row]]:
    rows: dict[PurePosixPath, list[Row]] = {}
    if table := find(files, name):
        for row in read_table(files, table, "file"):
            rows.setdefault(_listed(files, table, row.get("file", "")), []).append(row)
    return rows


def _listed(files: Files, table: PurePosixPath, name: str) -> PurePosixPath:
    path = table.parent / path_in(name)
    if path not in files or path.suffix.casefold() not in IMAGE_ENDINGS:
        raise Refused(f"{table.name} lists {name or 'a blank name'}, but there is no such image.")
    return path


@contextmanager
def _understanding(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise Refused(f"{what} cannot be understood ({type(error).__name__}: {error}).") from error
