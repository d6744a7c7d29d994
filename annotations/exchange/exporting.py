"""Writing labelled images as a zip. Pictures are encoded afresh, so no metadata of a camera goes out."""

import csv
import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from uuid import NAMESPACE_OID, uuid5

import cv2
import numpy as np
from PIL import Image as Pillow

from annotations.exchange.material import Labelled, Marking, digest, named
from annotations.models import Cell, LabLabel
from annotations.review.matching import USUAL_MICRONS_PER_PIXEL
from diagnosis.labels import ABNORMAL, BETHESDA, NOT_A_CELL, UNGRADED
from diagnosis.results import Array, Pixels

CROP_MICRONS = 96
NUCLEUS_BOX_MICRONS = 16
FIRST_LAB_CATEGORY = 100
WHOLE_IMAGE = "whole image"
OWN_COCO, CVAT_COCO = "coco.json", "annotations/instances_default.json"
COLOURS = {
    "NILM": (27, 160, 90),
    "ASC-US": (230, 200, 0),
    "LSIL": (240, 130, 0),
    "ASC-H": (230, 80, 160),
    "HSIL": (220, 30, 40),
    "SCC": (120, 0, 30),
    UNGRADED: (130, 80, 220),
    NOT_A_CELL: (128, 128, 128),
}
LAB_COLOUR = (0, 120, 230)
ABOUT = ("file", "subject", "split", "microns_per_pixel")
IMAGE_COLUMNS = (*ABOUT, "revision")
CELL_COLUMNS = (*ABOUT, "label", "shape", "x", "y", "width", "height", "revision")
CLASS_COLUMNS = ("id", "name", "abnormal")

Files = Iterator[tuple[str, bytes]]


def class_folders(material: list[Labelled]) -> Files:
    """A crop for each marking, at its image's own resolution, in a folder for each label."""
    rows, written = [], set()
    for labelled in material:
        pixels = labelled.load()
        for marking in labelled.markings:
            crop, x, y = crop_around(pixels, marking, labelled.microns_per_pixel)
            file = f"{marking.label}/{digest(crop, labelled.subject)}.png"
            if file not in written:
                written.add(file)
                yield file, _png(crop)
            place = (marking.shape, x, y, marking.width, marking.height)
            rows.append((*_about(file, labelled), marking.label, *place, marking.revision))
    yield "labels.csv", _csv(CELL_COLUMNS, sorted(rows, key=str))


def qupath(material: list[Labelled]) -> Files:
    rows = []
    for name, pixels, labelled in named(material):
        features = [_feature(f"{name} {index}", marking) for index, marking in enumerate(labelled.markings)]
        yield f"images/{name}.png", _png(pixels)
        yield f"images/{name}.geojson", _json({"type": "FeatureCollection", "features": features})
        rows.append((*_about(f"images/{name}.png", labelled), labelled.revision))
    yield "images.csv", _csv(IMAGE_COLUMNS, sorted(rows, key=str))


def coco(material: list[Labelled]) -> Files:
    ids = {category["name"]: category["id"] for category in categories()}
    found = []
    for name, pixels, labelled in named(material):
        yield f"images/{name}.png", _png(pixels)
        found.append((f"images/{name}.png", pixels.shape, labelled))
    images: list[dict[str, Any]] = []
    notes: list[dict[str, Any]] = []
    for number, (file, (height, width, _), labelled) in enumerate(sorted(found, key=lambda one: one[0]), 1):
        about = dict(zip(("file_name", *ABOUT[1:]), _about(file, labelled), strict=True))
        images.append(
            {"id": number, "width": width, "height": height, **about, "revision": labelled.revision}
        )
        outlines = labelled.outlines()
        for marking in labelled.markings:
            box = _box(marking, labelled.microns_per_pixel, width, height)
            notes.append(
                {
                    "id": len(notes) + 1,
                    "image_id": number,
                    "category_id": ids[marking.label],
                    "bbox": box,
                    **_mask(outlines.get(marking), box, width, height),
                    "iscrowd": 0,
                    "marking": [marking.shape, marking.x, marking.y, marking.width, marking.height],
                }
            )
    content: dict[str, Any] = {
        "licenses": [],
        "images": images,
        "annotations": notes,
        "categories": categories(),
    }
    content["info"] = {"description": "Cells labelled in Cytodesk", "checksum": checksum_of(content)}
    yield OWN_COCO, _json(content)
    # Datumaro, and so CVAT, looks only here, and takes each name from within `images`.
    bare = [{**image, "file_name": image["file_name"].removeprefix("images/")} for image in images]
    yield CVAT_COCO, _json({**content, "images": bare})


def checksum_of(content: dict[str, Any]) -> str:
    """Of what a COCO file says, so that an import can tell which of an export's two has been edited."""
    images = [
        {**image, "file_name": image["file_name"].removeprefix("images/")} for image in content["images"]
    ]
    said = json.dumps([images, content["annotations"], content["categories"]], sort_keys=True)
    return hashlib.sha256(said.encode()).hexdigest()[:16]


def _mask(outline: Array | None, box: list[float], width: int, height: int) -> dict[str, Any]:
    """The nucleus's outline, or else the box, since readers of masks fail on a mark that has none."""
    left, top, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
    points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], dtype=float)
    if outline is not None:  # It runs through pixels' centres, and COCO counts from their edges.
        points = np.clip(outline + 0.5, 0, [width, height]).round(1)
    return {
        "segmentation": [points.ravel().tolist()],
        "area": round(cv2.contourArea(points.astype(np.float32)), 2),
        "attributes": {"outlined": outline is not None},
    }


FORMATS: dict[str, Callable[[list[Labelled]], Files]] = {
    "folders": class_folders,
    "coco": coco,
    "qupath": qupath,
}


def export(material: list[Labelled], layout: str) -> Iterator[bytes]:
    """The zip, piece by piece, so that a large one is never held in memory."""
    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        classes = [(one["id"], one["name"], "yes" if one["abnormal"] else "no") for one in categories()]
        archive.writestr("classes.csv", _csv(CLASS_COLUMNS, classes))
        for name, content in FORMATS[layout](material):
            archive.writestr(name, content)
            yield sink.drain()
    yield sink.drain()


def categories() -> list[dict[str, Any]]:
    """Labels are only ever added, so an id never changes between exports."""
    built_in = [
        {"id": number, "name": name, "abnormal": name in ABNORMAL}
        for number, name in enumerate((*BETHESDA, UNGRADED, NOT_A_CELL), 1)
    ]
    own = LabLabel.objects.all()
    return built_in + [
        {"id": FIRST_LAB_CATEGORY + one.pk, "name": one.name, "abnormal": one.abnormal} for one in own
    ]


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self.pieces.append(bytes(piece))
        return len(piece)

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def crop_around(pixels: Pixels, marking: Marking, scale: float | None) -> tuple[Pixels, int, int]:
    """The crop, and the marking's place in it. Imports know earlier exports' crops by this very cut."""
    if marking.shape == Cell.Shape.IMAGE:
        return pixels, marking.x, marking.y
    half = (
        max(round(CROP_MICRONS / (scale or USUAL_MICRONS_PER_PIXEL)), marking.width, marking.height) // 2 + 1
    )
    left, top = max(marking.x - half, 0), max(marking.y - half, 0)
    return pixels[top : marking.y + half, left : marking.x + half], marking.x - left, marking.y - top


def _box(marking: Marking, scale: float | None, width: int, height: int) -> list[float]:
    if marking.shape == Cell.Shape.IMAGE:
        return [0, 0, width, height]
    side = round(NUCLEUS_BOX_MICRONS / (scale or USUAL_MICRONS_PER_PIXEL))
    centre, half = (
        np.array([marking.x, marking.y]),
        np.array([marking.width or side, marking.height or side]) / 2,
    )
    start, end = np.clip([centre - half, centre + half], 0, [width, height])
    return [*start.tolist(), *(end - start).tolist()]


def _feature(key: str, marking: Marking) -> dict[str, Any]:
    # QuPath refuses the whole file if a class has no colour.
    classification = {"name": marking.label, "color": COLOURS.get(marking.label, LAB_COLOUR)}
    properties: dict[str, Any] = {"objectType": "annotation", "classification": classification}
    geometry: dict[str, Any] = {"type": "Point", "coordinates": [marking.x, marking.y]}
    if marking.shape != Cell.Shape.NUCLEUS:
        left, top = marking.corner
        if marking.shape == Cell.Shape.IMAGE:
            properties["name"], left, top = WHOLE_IMAGE, 0, 0
        right, bottom = left + marking.width, top + marking.height
        ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
    return {
        "type": "Feature",
        "id": str(uuid5(NAMESPACE_OID, key)),
        "geometry": geometry,
        "properties": properties,
    }


def _about(file: str, labelled: Labelled) -> tuple[str, str, str, float | None]:
    return file, str(labelled.subject), labelled.split, labelled.microns_per_pixel


def _png(pixels: Pixels) -> bytes:
    buffer = io.BytesIO()
    Pillow.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _json(content: dict[str, Any]) -> bytes:
    return json.dumps(content).encode()


def _csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *rows])
    return text.getvalue().encode()
