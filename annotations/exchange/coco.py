"""Reading COCO as Cytodesk, CVAT, Roboflow and Label Studio write it."""

from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import cv2
import numpy as np

from annotations.errors import Refused
from annotations.exchange import frames
from annotations.exchange.exporting import CVAT_COCO, IMAGE_COLUMNS, OWN_COCO, checksum_of
from annotations.exchange.incoming import (
    SHAPE,
    Images,
    Incoming,
    box_around,
    marking_at,
    naming,
    understanding,
)
from annotations.exchange.material import Marking
from annotations.exchange.sources import Files, path_in, read_json


def without_stale_twin(files: Files) -> list[PurePosixPath]:
    """An export says the same in two files. One that has not been edited must not contradict the other."""
    unedited: set[PurePosixPath] = set()
    for own in (path for path in files if path.name == OWN_COCO and path.parent / CVAT_COCO in files):
        twins = {path: read_json(files, path) for path in (own.parent / CVAT_COCO, own)}
        with suppress(LookupError, TypeError, AttributeError):  # Reading it will say what is wrong.
            ours, theirs = ({path_in(i["file_name"]).name for i in one["images"]} for one in twins.values())
            stale = (
                path for path, one in twins.items() if one.get("info", {}).get("checksum") == checksum_of(one)
            )
            unedited.update(islice(stale, 1) if ours & theirs else ())
    return [path for path in files if path not in unedited]


def read_coco(files: Files, path: PurePosixPath, content: Any, images: Images) -> list[Incoming]:
    with understanding(str(path)):
        labels = {category["id"]: str(category["name"]) for category in content["categories"]}
        found, sizes = {}, {}
        for image in content["images"]:
            if image["id"] in found:
                raise ValueError("two images have the same id")
            about = {key: str(image[key]) for key in IMAGE_COLUMNS if image.get(key) not in (None, "")}
            found[image["id"]] = Incoming(_image_named(image["file_name"], path, images), about)
            sizes[image["id"]] = (int(image["width"]), int(image["height"])) if image.get("width") else None
        for note in content["annotations"]:
            if note["image_id"] not in found or note["category_id"] not in labels:
                raise ValueError(f"annotation {note.get('id')} has an image or a category that is not listed")
            found[note["image_id"]].markings.append(_marking(note, labels[note["category_id"]]))
    for number, one in found.items():
        with naming(one.path):
            one.markings = frames.from_stated(one.markings, files[one.path](), sizes[number])
    return list(found.values())


def _image_named(name: str, table: PurePosixPath, images: Images) -> PurePosixPath:
    # CVAT's subsets may reuse a name: annotations/instances_SUBSET.json goes with images/SUBSET/.
    subset = table.stem.partition("_")[2]
    in_subset = table.parent.parent / "images" / subset / path_in(name)
    if table.parent.name == "annotations" and in_subset in images.paths:
        return in_subset
    try:
        return images.listed(table, name)
    except Refused:
        # Label Studio gives the address on its own server, and exports the file into images/.
        for spelling in (name, unquote(name)):
            if (exported := table.parent / "images" / path_in(spelling).name) in images.paths:
                return exported
        raise


def _marking(note: dict[str, Any], label: str) -> Marking:
    if own := note.get("marking"):
        return marking_at(SHAPE(own[0]), label, *own[1:])
    if not note.get("bbox"):
        if not isinstance(polygons := note.get("segmentation"), list) or not polygons:
            raise ValueError(f"annotation {note.get('id')} has neither a bbox nor a polygon")
        return box_around(label, np.hstack(polygons).astype(float).reshape(-1, 2))
    left, top, width, height = map(float, note["bbox"])
    if not (round(width) and round(height)):
        raise ValueError(f"the box of annotation {note.get('id')} needs a width and a height")
    centre = (left + width / 2, top + height / 2)
    attributes = note.get("attributes")
    if isinstance(attributes, dict) and (angle := attributes.get("rotation")):  # CVAT's turned box
        return box_around(label, cv2.boxPoints((centre, (width, height), float(angle))).astype(float))
    return marking_at(SHAPE.BOX, label, *centre, width, height)
