"""Reading GeoJSON as QuPath 0.2 and later write it."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from annotations.exchange import frames
from annotations.exchange.exporting import WHOLE_IMAGE
from annotations.exchange.incoming import SHAPE, Incoming, box_around, marking_at, naming, understanding
from annotations.exchange.material import Marking
from annotations.exchange.sources import Files

Json = dict[str, Any]

# QuPath 0.2 names an object's kind in `id`, 0.3 in `object_type`, and later ones in `objectType`.
DETECTIONS = ("cell", "detection", "PathCellObject", "PathDetectionObject")


def read_qupath(files: Files, path: PurePosixPath, content: Any, image: PurePosixPath) -> Incoming:
    incoming = Incoming(image)
    with understanding(str(path)):
        for feature in _with_children(
            content if isinstance(content, list) else content.get("features", [content])
        ):
            markings = _from_feature(feature)
            incoming.markings += markings
            incoming.unlabelled += not markings
    with naming(image):  # QuPath shows the pixels as they are stored.
        incoming.markings = frames.from_stored(incoming.markings, files[image]())
    return incoming


def _with_children(features: list[Json]) -> Iterator[Json]:
    for feature in features:
        yield feature
        properties = feature.get("properties") or {}
        yield from _with_children(properties.get("childObjects") or properties.get("children") or [])


def _from_feature(feature: Json) -> list[Marking]:
    """A point or a detected cell is a nucleus. Any other outline becomes the box around it."""
    properties = feature.get("properties") or {}
    label = _class_name(properties.get("classification"))
    if not label or label.endswith("*"):  # QuPath marks so the classes that it ignores, such as `Region*`.
        return []
    if properties.get("name") == WHOLE_IMAGE:
        return [marking_at(SHAPE.IMAGE, label)]
    kinds = (feature.get("id"), *map(properties.get, ("objectType", "object_type", "type")))
    nucleus = feature.get("nucleusGeometry")
    is_cell = bool(nucleus) or any(kind in DETECTIONS for kind in kinds)
    return list(_from_geometry(nucleus or feature["geometry"], label, is_cell))


def _class_name(classification: Json | str | None) -> str:
    """A derived class keeps all its parts, since `HSIL: Negative` is neither of them."""
    if not classification or isinstance(classification, str):
        return str(classification or "")
    own = classification["names"] if "names" in classification else [classification["name"]]
    return ": ".join(filter(None, [_class_name(classification.get("parentClass")), *own]))


def _from_geometry(geometry: Json, label: str, is_cell: bool) -> Iterator[Marking]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _from_geometry(part, label, is_cell)
    elif kind in ("Point", "MultiPoint"):
        for x, y, *_ in [geometry["coordinates"]] if kind == "Point" else geometry["coordinates"]:
            yield marking_at(SHAPE.NUCLEUS, label, x, y)
    elif kind in ("Polygon", "MultiPolygon"):
        for rings in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            box = box_around(label, np.array(rings[0], dtype=float)[:, :2])
            yield marking_at(SHAPE.NUCLEUS, label, box.x, box.y) if is_cell else box
    elif kind not in ("LineString", "MultiLineString"):  # A line is a ruler or an arrow, and holds no cell.
        raise ValueError(f"{kind} is not a kind of shape")
