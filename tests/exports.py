"""Pictures to label, and exports to edit as people edit them."""

import csv
import io
import json
import zipfile

import numpy as np
from PIL import Image as Pillow


def noise(seed, width=640, height=480, orientation=None, kind="PNG"):
    """No two crops of it are alike, as in a real field."""
    exif, file = Pillow.Exif(), io.BytesIO()
    if orientation:
        exif[0x0112] = orientation
    pixels = np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)
    Pillow.fromarray(pixels).save(file, kind, exif=exif, compress_level=0)
    return file.getvalue()


def unzip(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    file.seek(0)
    return file


def relabelled(files, old, new):
    """With that label edited in labels.csv, the GeoJSON files or coco.json."""
    edited = dict(files)
    for name, data in files.items():
        if name == "labels.csv":
            edited[name] = data.replace(f",{old},".encode(), f",{new},".encode())
        elif name.endswith(".geojson"):
            edited[name] = data.replace(f'"{old}"'.encode(), f'"{new}"'.encode())
        elif name == "coco.json":
            coco = json.loads(data)
            ids = {category["name"]: category["id"] for category in coco["categories"]}
            for note in coco["annotations"]:
                note["category_id"] = ids[new] if note["category_id"] == ids[old] else note["category_id"]
            edited[name] = json.dumps(coco)
    return edited


def without_revisions(files):
    """As the first release wrote it."""
    older = dict(files)
    for name in {"labels.csv", "images.csv"} & set(files):
        rows, text = list(csv.reader(io.StringIO(files[name].decode()))), io.StringIO()
        csv.writer(text).writerows(row[:-1] if rows[0][-1] == "revision" else row for row in rows)
        older[name] = text.getvalue().encode()
    if "coco.json" in files:
        coco = json.loads(files["coco.json"])
        for image in coco["images"]:
            image.pop("revision", None)
        older["coco.json"] = json.dumps(coco)
    return older
